// The conformance runner has to notice every way in which a case can go wrong.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runProgram, scratchFolder, writeGraph } from '../support/convert.js';
import { tensor } from '../support/tensors.js';
import { writeDataSet } from '../support/test-data.js';
import { complaint } from './verdict.js';

const x = tensor([2], [1, -2]);

/** Writes a case of y = op(x) that has no data sets yet, and returns its folder. */
function caseWith(root, name, op) {
  const folder = join(root, 'own', name);
  mkdirSync(folder, { recursive: true });
  const nodes = [{ op, inputs: ['x'], outputs: ['y'] }];
  writeGraph(
    { inputs: [{ name: 'x', type: 'float32', dims: [2] }], nodes, outputs: ['y'] },
    join(folder, 'model.json'),
  );
  return folder;
}

async function runOnWasm(root) {
  const file = join(root, 'results.tsv');
  const env = { ...process.env, BACKENDS: 'wasm', ONLY: '' };
  const outcome = await runProgram(process.execPath, [join(import.meta.dirname, 'run.js'), root, file], { env });
  return { ...outcome, results: readFileSync(file, 'utf8') };
}

test('merged cases get their own verdicts', async () => {
  const root = scratchFolder();
  for (const [name, op, y, feed = x] of [
    ['right', 'Neg', [-1, 2]],
    ['wrong', 'Abs', [1, -2]],
    ['refused', 'RegexFullMatch', [1, 0]],
    ['crashed', 'Relu', [1, 0], tensor([3], [1, 2, 3])],
  ]) {
    writeDataSet(join(caseWith(root, name, op), 'test_data_set_0'), { x: feed }, { y: tensor([2], y) });
  }
  const { status, stdout, results } = await runOnWasm(root);
  assert.match(stdout, /\n1 passed, 3 failed\n$/);
  assert.equal(status, 1);
  const verdicts = Array.from(results.matchAll(/^wasm\t(\w+)\town\/(\w+)/gm), (m) => m.slice(1).join());
  assert.deepEqual(verdicts, ['crashed,crashed', 'refused,refused', 'passed,right', 'wrong,wrong']);
});

test('a case fails if it has no data set, or one without outputs', async () => {
  const root = scratchFolder();
  caseWith(root, 'empty', 'Neg');
  const partial = caseWith(root, 'partial', 'Neg');
  writeDataSet(join(partial, 'test_data_set_0'), { x }, { y: tensor([2], [-1, 2]) });
  writeDataSet(join(partial, 'test_data_set_1'), { x }, {});
  const { status, stdout } = await runOnWasm(root);
  assert.match(stdout, /FAILED own\/empty .*no data set/);
  assert.match(stdout, /FAILED own\/partial .*no expected outputs/);
  assert.match(stdout, /\n0 passed, 2 failed\n$/);
  assert.equal(status, 1);
});

test('a list of refusals excuses nothing else, and has to shrink', () => {
  const about = (id, result) => complaint(id, { result }, new Map([['set/listed', 'refused']]));
  assert.equal(about('set/listed', 'refused'), undefined);
  assert.match(about('set/listed', 'wrong'), /wrong/);
  assert.match(about('set/listed', 'passed'), /remove its line/);
  assert.match(about('set/other', 'refused'), /refused/);
  assert.match(about('set/other', 'constant'), /isn't listed/);
  assert.equal(about('new/other', 'constant'), undefined);
});
