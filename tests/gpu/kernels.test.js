// What is particular to computing on a GPU: padded rows, tiles, long loops, 32-bit words and drivers' loose maths.

import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { BUILDS } from '../support/configurations.js';
import { runCases } from '../support/run-cases.js';
import layoutCases from './layout-cases.js';
import numberCases from './number-cases.js';

after(closeBrowser);

const cases = [...layoutCases, ...numberCases].map((item) => {
  const [{ feeds, expected }] = item.runs;
  const inputs = Object.entries(feeds).map(([name, { type, dims }]) => ({ name, type, dims }));
  return { ...item, graph: { opset: 21, inputs, outputs: Object.keys(expected), ...item.graph } };
});

for (const build of BUILDS.filter(({ backend }) => backend !== 'wasm')) {
  describe(build.name, () => {
    const outcomes = new Map();
    before(() => runCases(cases, build, (item, outcome) => outcomes.set(item, outcome)));
    for (const item of cases) {
      test(item.name, () => {
        const { result, message } = outcomes.get(item);
        assert.equal(result, item.refusedBy ? 'refused' : 'passed', message);
        if (item.refusedBy) assert.match(message, item.refusedBy[build.backend]);
      });
    }
  });
}
