// What a run says of sizes that the model can't take.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { scratchFolder, summaryOf, writeGraph } from '../support/convert.js';
import { input, tensor } from '../support/tensors.js';
import { loadGraph } from './folders.js';

const zeros = (...dims) => ({ data: new Float32Array(dims.reduce((a, b) => a * b, 1)), dims });

/** The lines of the message, but for the last, which names the node. */
async function adviceFor(model, feeds, node) {
  const error = await model.run(feeds).then(assert.fail, (error) => error);
  assert.equal(error.code, 'BAD_FEED');
  const lines = error.message.split('\n');
  assert.match(lines.pop(), node);
  return lines;
}

test('the input, its axis and its size are named, with the nearest sizes that fit', async () => {
  const model = await loadGraph({
    inputs: [input('image', ['batch', 1, 'height', 'width'])],
    constants: [{ name: 'scales', ...tensor([4], [1, 1, 32, 32]) }],
    nodes: [
      {
        op: 'MaxPool',
        inputs: ['image'],
        outputs: ['small'],
        attributes: { kernel_shape: [32, 32], strides: [32, 32] },
      },
      { op: 'Resize', inputs: ['small', '', 'scales'], outputs: ['large'] },
      { op: 'Add', name: 'skip', inputs: ['large', 'image'], outputs: ['y'] },
    ],
    outputs: ['y'],
  });
  const height = 'Input "image" has the size 240 on axis 2. 224 or 256 would fit.';
  assert.deepEqual(await adviceFor(model, { image: zeros(1, 1, 240, 320) }, /^Add 'skip'/), [height]);
  assert.deepEqual((await adviceFor(model, { image: zeros(1, 1, 240, 33) }, /^Add 'skip'/)).sort(), [
    height,
    'Input "image" has the size 33 on axis 3. 32 or 64 would fit.',
  ]);
  assert.deepEqual((await model.run({ image: zeros(1, 1, 224, 32) })).y.dims, [1, 1, 224, 32]);
});

test('so is an element that decides a size, and a size for which nothing near would do', async () => {
  const model = await loadGraph({
    inputs: [input('x', [12]), input('shape', [2], 'int64'), input('long', ['length'])],
    constants: [{ name: 'frames', ...tensor([2], [100, 160], 'int64') }],
    nodes: [
      { op: 'Reshape', name: 'fold', inputs: ['x', 'shape'], outputs: ['y'] },
      { op: 'Reshape', name: 'frame', inputs: ['long', 'frames'], outputs: ['z'] },
    ],
    outputs: ['y', 'z'],
  });
  const feeds = { x: zeros(12), shape: { data: [3, 4] }, long: zeros(16_000) };
  assert.deepEqual(await adviceFor(model, { ...feeds, shape: { data: [3, 5] } }, /^Reshape 'fold'/), [
    'Input "shape" has 5 as element 1. 4 would fit.',
  ]);
  assert.deepEqual(await adviceFor(model, { ...feeds, long: zeros(7) }, /^Reshape 'frame'/), [
    'Input "long" has the size 7 on axis 0.',
  ]);
});

test('a size that comes from data is known by its node', async () => {
  const graph = {
    inputs: [input('x', [5]), input('y', [1, 3], 'int64')],
    nodes: [
      { op: 'NonZero', name: 'find', inputs: ['x'], outputs: ['positions'] },
      { op: 'Add', name: 'shift', inputs: ['positions', 'y'], outputs: ['z'] },
    ],
    outputs: ['positions', 'z'],
  };
  const { outputs } = await summaryOf([writeGraph(graph), '-o', join(scratchFolder(), 'out'), '--backend', 'webgl']);
  assert.match(outputs[0].shape[1], /<from NonZero 'find'>/);
  const model = await loadGraph(graph);
  const feeds = { x: { data: [1, 0, 0, 1, 0] }, y: { data: [1, 2, 3] } };
  assert.deepEqual(await adviceFor(model, feeds, /^Add 'shift': cannot broadcast .*<from NonZero 'find'>/), [
    "The data gives NonZero 'find' the size 2.",
  ]);
});
