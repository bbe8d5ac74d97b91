// Makes tests of cases. ONLY and BUILDS are regular expressions that choose cases and builds by name.

import assert from 'node:assert/strict';
import { before, describe, test } from 'node:test';
import { runCases } from './run-cases.js';
import { tensor } from './tensors.js';

function typed(tensors = {}) {
  const convert = (value) => (Array.isArray(value.data) ? tensor(value.dims, value.data, value.type) : value);
  return Object.fromEntries(Object.entries(tensors).map(([name, value]) => [name, convert(value)]));
}

/** Fills in what a case may leave out. */
export function completeCase(item) {
  const runs = item.runs.map((run) => ({ ...run, feeds: typed(run.feeds), expected: typed(run.expected) }));
  assert.ok(
    runs.length > 0 && runs.every((run) => run.rejects || Object.keys(run.expected).length > 0),
    `${item.name} checks nothing`,
  );
  const inputs = Object.entries(runs[0].feeds).map(([name, { type, dims }]) => ({ name, type, dims }));
  return { ...item, runs, graph: { opset: 21, inputs, outputs: Object.keys(runs[0].expected), ...item.graph } };
}

const chosen = (items, pattern) => items.filter(({ name }) => new RegExp(pattern ?? '').test(name));

/** Returns how many tests it has made. */
export function describeCases(items, builds) {
  const cases = chosen(items, process.env.ONLY).map(completeCase);
  const chosenBuilds = chosen(builds, process.env.BUILDS);
  for (const build of chosenBuilds) {
    describe(build.name, () => {
      const outcomes = new Map();
      before(() => runCases(cases, build, (item, outcome) => outcomes.set(item, outcome)));
      for (const item of cases) {
        test(item.name, () => {
          const { result, message } = outcomes.get(item);
          const refusal = item.refusedBy?.[build.backend];
          assert.ok(result === (refusal ? 'refused' : 'passed'), `${result}: ${message ?? 'but it should be refused'}`);
          if (refusal) assert.match(message, new RegExp(refusal));
        });
      }
    });
  }
  return cases.length * chosenBuilds.length;
}
