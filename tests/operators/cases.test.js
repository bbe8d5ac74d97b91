// Runs tests/cases on every build. ONLY and BUILDS are regular expressions that choose cases and builds by name.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join, parse } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { closeBrowser } from '../support/browser.js';
import { BUILDS } from '../support/configurations.js';
import { ROOT } from '../support/convert.js';
import '../support/dirty-memory.js';
import { runCases } from '../support/run-cases.js';
import { tensor } from '../support/tensors.js';

function typed(tensors = {}) {
  const convert = (value) => (Array.isArray(value.data) ? tensor(value.dims, value.data, value.type) : value);
  return Object.fromEntries(Object.entries(tensors).map(([name, value]) => [name, convert(value)]));
}

/** Fills in what a case may leave out. */
function complete(file, item) {
  const runs = item.runs.map((run) => ({ ...run, feeds: typed(run.feeds), expected: typed(run.expected) }));
  const name = `${file}: ${item.name}`;
  assert.ok(
    runs.length > 0 && runs.every((run) => run.rejects || Object.keys(run.expected).length > 0),
    `${name} checks nothing`,
  );
  const inputs = Object.entries(runs[0].feeds).map(([name, { type, dims }]) => ({ name, type, dims }));
  return { ...item, name, runs, graph: { opset: 21, inputs, outputs: Object.keys(runs[0].expected), ...item.graph } };
}

async function casesIn(path) {
  const { name, ext } = parse(path);
  if (ext === '.json') return JSON.parse(readFileSync(path, 'utf8')).map((item) => complete(name, item));
  if (ext === '.js') return (await import(pathToFileURL(path))).default.map((item) => complete(name, item));
  return [];
}

const chosen = (items, pattern) => items.filter(({ name }) => new RegExp(pattern ?? '').test(name));
const folder = join(ROOT, 'tests/cases');
const all = await Promise.all(readdirSync(folder).map((file) => casesIn(join(folder, file))));
const cases = chosen(all.flat(), process.env.ONLY);

after(closeBrowser);

for (const build of chosen(BUILDS, process.env.BUILDS)) {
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
