// What decides a converted model's inputs and outputs: cuts, default values and labels. And what converts with a warning.

import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { nodesOf } from '../operators/single.js';
import { loadGraph } from '../runtime/folders.js';
import { convertModel, scratchFolder, summaryOf, writeGraph } from '../support/convert.js';
import * as onnx from '../support/onnx.js';
import { assertOutputs, tensor } from '../support/tensors.js';
import { assertFails, SCALED } from './fixtures.js';

const namesOf = (ports) => ports.map(({ name }) => name);

const framed = writeGraph({
  inputs: [{ name: 'text', type: 'float32', dims: ['n'] }],
  nodes: nodesOf(
    ['StringNormalizer', 'text', 'head'],
    ['Neg', 'head', 'hidden'],
    ['Abs', 'hidden', 'body/out:0'],
    ['RegexFullMatch', 'body/out:0', 'y'],
  ),
  outputs: ['y'],
});

test('the command in a refusal cuts off an unsupported head and tail', async () => {
  const { stderr } = await convertModel([framed, '-o', join(scratchFolder(), 'out')]);
  const flags = /^ +convert-model \S+ (.*)$/m.exec(stderr)[1].split(' ');
  assert.deepEqual(flags.slice(0, 4), ['--inputs', 'head', '--outputs', 'body/out:0']);
  const model = await loadGraph(framed, [...flags.slice(0, 4), '--outputs', 'hidden', '--shape', 'head=2']);
  assert.deepEqual([model.inputNames, model.outputNames], [['head'], ['body/out:0', 'hidden']]);
  assertOutputs(await model.run({ head: { data: [3, -4] } }), {
    'body/out:0': tensor([2], [3, 4]),
    hidden: tensor([2], [-3, 4]),
  });
});

test('a new input has the shape that the part before it gives, and unused inputs go', async () => {
  const { inputs } = await summaryOf([writeGraph(SCALED), '--inputs', 'product', '--inspect']);
  assert.deepEqual(inputs, [{ name: 'product', type: 'float32', shape: ['batch', 3] }]);
});

for (const flag of ['--inputs', '--outputs']) {
  test(`${flag} answers an unknown tensor with the nearest names`, () =>
    assertFails([framed, flag, 'hiden', '--inspect'], 1, new RegExp(`${flag}: .*no tensor 'hiden'.*'hidden'`)));
}

test("a cut model is verified with the whole one's test data, by name", async () => {
  const graph = writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: [1] }],
    nodes: nodesOf(['Neg', 'x', 'y'], ['Abs', 'x', 'z']),
    outputs: ['y', 'z'],
  });
  const data = scratchFolder();
  for (const [file, name, value] of [
    ['input_0', 'x', 2],
    ['output_0', 'y', -2],
    ['output_1', 'z', 2],
  ])
    writeFileSync(join(data, `${file}.pb`), onnx.tensor(name, [1], [value]));
  const flags = ['--verify', data, '-o', join(scratchFolder(), 'out')];
  assert.equal((await summaryOf([graph, '--outputs', 'z', ...flags])).verified.runs[0].error, 0);
  await assertFails([graph, '--outputs', 'x', ...flags], 1, /no tensor for any of the model's outputs/);
});

function onnxFile(parts) {
  const path = join(scratchFolder(), 'model.onnx');
  writeFileSync(path, onnx.model(parts));
  return path;
}

test('an input with a default value may be fed or left out', async () => {
  const model = await loadGraph(
    onnxFile({
      inputs: { x: [1, 1, 2], gain: [2], scales: [3] },
      constants: [onnx.tensor('gain', [2], [2, 3]), onnx.tensor('scales', [3], [1, 1, 2])],
      nodes: [onnx.node('Mul', ['x', 'gain'], 'product'), onnx.node('Resize', ['product', '', 'scales'], 'y')],
      outputs: { y: [1, 1, 4] },
    }),
  );
  assert.deepEqual(model.inputNames, ['x']);
  const x = { data: [1, 10] };
  assertOutputs(await model.run({ x, gain: { data: [-1, 0] } }), { y: tensor([1, 1, 4], [-1, -1, 0, 0]) });
  assertOutputs(model.runSync({ x }), { y: tensor([1, 1, 4], [2, 2, 30, 30]) });
  await assert.rejects(model.run({ x, scales: { data: [1, 1, 3] } }), { code: 'BAD_FEED', message: /scales/ });
});

test("in a file that lists a product's weights as inputs, all such inputs are constants", async () => {
  const path = onnxFile({
    inputs: { x: [1, 1], w: [1, 1], bias: [1] },
    constants: [onnx.tensor('w', [1, 1], [2]), onnx.tensor('bias', [1], [1])],
    nodes: [onnx.node('MatMul', ['x', 'w'], 'product'), onnx.node('Add', ['product', 'bias'], 'y')],
    outputs: { y: [1, 1] },
  });
  assert.deepEqual(namesOf((await summaryOf([path, '--inspect'])).inputs), ['x']);
});

test('string labels come back as strings, and a final ZipMap as a tensor with labels', async () => {
  const labels = ['no', '</script>"yes"\u2028'];
  const classes = { classlabels_strings: labels };
  const model = await loadGraph(
    {
      inputs: [{ name: 'x', type: 'float32', dims: ['n', 1] }],
      nodes: nodesOf(
        ['ai.onnx.ml.LinearClassifier', 'x', 'label scores', { ...classes, coefficients: [-1, 1], intercepts: [0, 0] }],
        ['ai.onnx.ml.ZipMap', 'scores', 'table', classes],
      ),
      outputs: ['label', 'table'],
    },
    ['--verify'],
  );
  const results = await model.run({ x: tensor([2, 1], [3, -1]) });
  assert.deepEqual(results.label, { type: 'string', dims: [2], data: labels.toReversed() });
  assertOutputs(results, { table: tensor([2, 2], [-3, 3, 1, -1]) });
  assert.deepEqual(
    model.outputMetadata.map(({ type, labels }) => [type, labels]),
    [
      ['string', labels],
      ['float32', labels],
    ],
  );
});

test('an opset that is newer than netkiln converts with a warning', async () => {
  assert.equal((await summaryOf([writeGraph({ ...SCALED, opset: 29 }), '--inspect'])).warnings, undefined);
  const { status, stdout, stderr } = await convertModel([
    writeGraph({ ...SCALED, opset: 35 }),
    '--backend',
    'webgpu',
    '-o',
    join(scratchFolder(), 'out'),
    '--json',
  ]);
  assert.equal(status, 0);
  assert.match(stderr, /warning: opset 35 is newer/);
  assert.equal(JSON.parse(stdout).warnings.length, 1);
});

test("a branch that can't run at the sizes given is an error only in a run that takes it", async () => {
  const then_branch = { nodes: nodesOf(['Add', 'x three', 'sum']), outputs: ['sum'] };
  const else_branch = { nodes: nodesOf(['Neg', 'x', 'minus']), outputs: ['minus'] };
  const graph = {
    inputs: [
      { name: 'x', type: 'float32', dims: ['n'] },
      { name: 'adds', type: 'bool', dims: [] },
    ],
    constants: [{ name: 'three', ...tensor([3], [1, 2, 3]) }],
    nodes: nodesOf(['If', 'adds', 'y', { then_branch, else_branch }]),
    outputs: ['y'],
  };
  const model = await loadGraph(graph, ['--dim', 'n=2']);
  const run = (adds) => model.run({ x: { data: [1, 2] }, adds: { data: [adds] } });
  await assert.rejects(run(true), { code: 'BAD_FEED', message: /then_branch can't run.*broadcast/ });
  assertOutputs(await run(false), { y: tensor([2], [-1, -2]) });
});
