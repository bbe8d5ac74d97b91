// Compares generated graphs across the evaluator, the passes and every build. See README.md.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { BUILDS } from '../support/configurations.js';
import { BIN } from '../support/convert.js';
import { describeCases } from '../support/describe-cases.js';
import { mapValues } from '../support/map-values.js';
import { runCases } from '../support/run-cases.js';
import { ENGINE_BUILDS } from '../ways/builds.js';
import { isPortable, isQuantised } from './draft.js';
import { outcomeInOnnxruntime } from './onnxruntime.js';
import { casesOf, writeCase } from './oracle.js';
import { THREADED_BUILD, THREADED_CASES } from './threads.js';

const SEEDS_AT_A_TIME = 128;

/**
 * The runs as a converted model gets them. One more has NaN for every float, and graphs take it in different rounds, so it
 * surrounds the others' tensors. States are fed only in that run and the next.
 */
function forModel(item) {
  const spoilt = (feed) => (feed.type.startsWith('float') ? { ...feed, data: feed.data.map(() => NaN) } : feed);
  const round = (item.seed >> 1) % (item.runs.length + 1);
  const without = (values, side) =>
    Object.fromEntries(Object.entries(values).filter(([name]) => !item.states.some((state) => state[side] === name)));
  const runs = item.runs.map(({ feeds, expected }, run) => ({
    feeds: run === round ? feeds : without(feeds, 'input'),
    expected: without(expected, 'output'),
  }));
  return { ...item, runs: runs.toSpliced(round, 0, { feeds: mapValues(item.runs[0].feeds, spoilt), expected: {} }) };
}

function onBuild(build) {
  const inNode = Object.entries(build.runs).filter(([, { host }]) => host === 'node');
  const runs = inNode.length > 0 ? Object.fromEntries(inNode) : build.runs;
  return async (cases, report) => {
    await import('../support/dirty-memory.js');
    return runCases(cases.map(forModel), { ...build, runs }, report);
  };
}

// onnxruntime comes before the builds, since it can't start in a memory that is full of NaN.
const COMPARISONS = {
  passes: (cases, report) => cases.map((item) => report(item, { result: 'passed' })),
  onnxruntime: async (cases, report) => {
    for (const item of cases) report(item, await outcomeInOnnxruntime(item));
  },
  ...Object.fromEntries([...BUILDS, THREADED_BUILD, ...ENGINE_BUILDS].map((build) => [build.name, onBuild(build)])),
};

const QUICK_SEEDS = { passes: '1-300', tuned: '1-32' };

function seedsIn(ranges) {
  return ranges.split(',').flatMap((range) => {
    const [first, last = first] = range.split('-').map(Number);
    return Array.from({ length: last - first + 1 }, (_, k) => first + k);
  });
}

after(closeBrowser);

for (const [name, compare] of Object.entries(COMPARISONS)) {
  if (!new RegExp(process.env.BUILDS ?? '^(?!onnxruntime)').test(name)) continue;
  const ranges = process.env.SEEDS ?? QUICK_SEEDS[name] ?? '65-80';
  test(`${name}, seeds ${ranges}`, async () => {
    const onGpu = BUILDS.some((build) => build.name === name && build.backend !== 'wasm');
    const emulated = ENGINE_BUILDS.some((build) => build.name === name);
    const suits = (seed) => (!onGpu || isPortable(seed)) && (!emulated || isQuantised(seed));
    const counts = { passed: 0, skipped: 0, failed: 0 };
    for (const seeds = seedsIn(ranges).filter(suits); seeds.length > 0; ) {
      const cases = await casesOf(seeds.splice(0, SEEDS_AT_A_TIME));
      const report = ({ seed }, { result, message }) => {
        counts[result in counts ? result : 'failed'] += 1;
        if (result === 'skipped') console.log(`${name}, seed ${seed}, skipped: ${message}`);
        if (result in counts) return;
        const folder = writeCase(
          cases.find((item) => item.seed === seed),
          join(BIN, '../differential', String(seed)),
        );
        console.log(`${name}, seed ${seed}, ${result}: ${message} (${folder})`);
      };
      for (const item of cases.filter(({ fault }) => fault)) report(item, { result: 'wrong', message: item.fault });
      await compare(
        cases.filter(({ fault }) => !fault),
        report,
      );
      console.log(`${name}, up to seed ${cases.at(-1).seed}: ${JSON.stringify(counts)}`);
    }
    assert.ok(counts.failed === 0 && counts.passed > 0, JSON.stringify(counts));
  });
}

describeCases(THREADED_CASES, [THREADED_BUILD]);
