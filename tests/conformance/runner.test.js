// The conformance runner has to notice every way in which a case can go wrong.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runProgram, scratchFolder, writeGraph } from '../support/convert.js';
import { tensor } from '../support/tensors.js';
import { encodeTensorProto } from '../support/test-data.js';
import { complaint } from './verdict.js';

test('merged cases get their own verdicts', async () => {
  const root = scratchFolder();
  const x = tensor([2], [1, -2]);
  for (const [name, op, y, feed = x] of [
    ['right', 'Neg', [-1, 2]],
    ['wrong', 'Abs', [1, -2]],
    ['refused', 'RegexFullMatch', [1, 0]],
    ['crashed', 'Relu', [1, 0], tensor([3], [1, 2, 3])],
  ]) {
    const set = join(root, 'own', name, 'test_data_set_0');
    mkdirSync(set, { recursive: true });
    const nodes = [{ op, inputs: ['x'], outputs: ['y'] }];
    writeGraph(
      { inputs: [{ name: 'x', type: 'float32', dims: [2] }], nodes, outputs: ['y'] },
      join(set, '../model.json'),
    );
    writeFileSync(join(set, 'input_0.pb'), encodeTensorProto('x', feed));
    writeFileSync(join(set, 'output_0.pb'), encodeTensorProto('y', tensor([2], y)));
  }
  const results = join(root, 'results.tsv');
  const env = { ...process.env, BACKENDS: 'wasm', ONLY: '' };
  const { status, stdout } = await runProgram(process.execPath, [join(import.meta.dirname, 'run.js'), root, results], {
    env,
  });
  assert.match(stdout, /\n1 passed, 3 failed\n$/);
  assert.equal(status, 1);
  const verdicts = Array.from(readFileSync(results, 'utf8').matchAll(/^wasm\t(\w+)\town\/(\w+)/gm), (m) =>
    m.slice(1).join(),
  );
  assert.deepEqual(verdicts, ['crashed,crashed', 'refused,refused', 'passed,right', 'wrong,wrong']);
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
