// `make conformance`: node run.js CASES RESULTS.tsv, with the settings FULL, BACKENDS and ONLY.

import { existsSync, statSync, writeFileSync } from 'node:fs';
import { closeBrowser } from '../support/browser.js';
import { BUILDS } from '../support/configurations.js';
import { modelIn } from '../support/test-data.js';
import { runOnBackend } from './backends.js';
import { runOnReference } from './reference.js';
import { findCases } from './sets.js';
import { complaint, knownLimits } from './verdict.js';

const LARGEST_QUICK_MODEL = 1_000_000;
const TARGETS = ['reference', ...new Set(BUILDS.map((build) => build.backend))];

function stop(message) {
  console.error(`${message}\nUsage: make conformance CASES=DIR [FULL=1] [BACKENDS=${TARGETS}] [ONLY=regex]`);
  process.exit(2);
}

function tally(outcomes) {
  const count = (...results) => outcomes.filter(({ result }) => results.includes(result)).length;
  const others = ['refused', 'wrong', 'crashed'].map((result) => `${count(result)} ${result}`).join(', ');
  return `${count('passed', 'constant')} of ${outcomes.length} pass (${count('constant')} with --constant), ${others}`;
}

const [root, resultsFile] = process.argv.slice(2);
const { FULL, BACKENDS, ONLY } = process.env;
if (!existsSync(root)) stop(root ? `${root} doesn't exist.` : 'CASES is missing.');
const targets = BACKENDS ? BACKENDS.split(',') : TARGETS;
for (const target of targets) if (!TARGETS.includes(target)) stop(`There is no back end "${target}".`);
const cases = findCases(root).filter(({ id }) => new RegExp(ONLY ?? '').test(id));
if (cases.length === 0) stop(`${root} holds no such case.`);

/** The evaluator and a software GPU take long over a real network, so their samples leave the larger ones to wasm. */
function casesFor(target) {
  if (ONLY || FULL === '1') return cases;
  const isQuick = ({ folder }) => statSync(modelIn(folder)).size <= LARGEST_QUICK_MODEL;
  if (target === 'wasm') return cases.filter(({ sampled }) => sampled);
  return cases.filter((entry) => (entry.sampled || target === 'reference') && isQuick(entry));
}

const lines = [];
const totals = { passed: 0, failed: 0, known: 0 };
for (const target of targets) {
  const start = performance.now();
  const entries = casesFor(target);
  console.log(`${target}: ${entries.length} cases`);
  const outcomes = await (target === 'reference' ? runOnReference(entries) : runOnBackend(entries, target));
  for (const [set, members] of Map.groupBy(entries, (entry) => entry.set)) {
    console.log(`  ${set}: ${tally(members.map((entry) => outcomes.get(entry)))}`);
  }
  console.log(`  took ${Math.round((performance.now() - start) / 1000)} s`);
  const known = knownLimits(target);
  for (const entry of entries) {
    const outcome = outcomes.get(entry);
    const fault = complaint(entry.id, outcome, known);
    if (fault) console.log(`  FAILED ${entry.id} ${fault.slice(0, 600)}`);
    totals[fault ? 'failed' : outcome.result === 'refused' ? 'known' : 'passed'] += 1;
    lines.push([target, outcome.result, entry.id, (outcome.message ?? '').replace(/\s+/g, ' ')].join('\t'));
  }
}
await closeBrowser();
writeFileSync(resultsFile, `${lines.join('\n')}\n`);
console.log(`Each case's result is in ${resultsFile}. Known refusals, not counted below: ${totals.known}.`);
console.log(`${totals.passed} passed, ${totals.failed} failed`);
process.exitCode = totals.failed > 0 ? 1 : 0;
