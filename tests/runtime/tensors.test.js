// Tensor types and shapes at the boundary, and bound inputs.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ARRAY_OF, assertOutputs, tensor } from '../support/tensors.js';
import { assertAllocatesNothing } from './allocation.js';
import { loadGraph } from './folders.js';

const TYPES = Object.keys(ARRAY_OF);

const echo = await loadGraph(
  {
    inputs: [
      ...TYPES.map((type) => ({ name: type, type, dims: [`${type}_length`] })),
      { name: 'left', type: 'float32', dims: ['n', null] },
      { name: 'right', type: 'float32', dims: ['n'] },
      { name: 'scalar', type: 'float32', dims: [] },
      { name: 'rate', type: 'int64', dims: [] },
    ],
    nodes: [
      ...TYPES.map((type) => ({ op: 'Identity', inputs: [type], outputs: [`${type}_out`] })),
      { op: 'Cast', inputs: ['float16'], outputs: ['widened'], attributes: { to: 1 } },
      { op: 'Cast', inputs: ['float32'], outputs: ['narrowed'], attributes: { to: 10 } },
      { op: 'Concat', inputs: ['right', 'right'], outputs: ['twice'], attributes: { axis: 0 } },
      { op: 'Neg', inputs: ['scalar'], outputs: ['negated'] },
    ],
    outputs: [...TYPES.map((type) => `${type}_out`), 'widened', 'narrowed', 'twice', 'negated'],
  },
  ['--constant', 'rate=16000'],
);

const defaults = {
  ...Object.fromEntries(TYPES.map((type) => [type, tensor([1], [1], type)])),
  left: tensor([1, 1], [0]),
  right: tensor([1], [0]),
  scalar: tensor([], [2]),
};
const runEcho = (feeds) => echo.run({ ...defaults, ...feeds });
const vector = (data) => ({ data, dims: [data.length] });

test('every type takes any array whose values fit, and comes back as declared', async () => {
  for (const data of [[0, 1], [0n, 1n], Uint8ClampedArray.of(0, 1), Float64Array.of(0, 1), BigInt64Array.of(0n, 1n)]) {
    const outputs = await runEcho(Object.fromEntries(TYPES.map((type) => [type, vector(data)])));
    for (const type of TYPES) assert.deepEqual(outputs[`${type}_out`], tensor([2], [0, 1], type));
  }
  const outputs = await runEcho({ bool: vector([true, false]), uint64: vector([2n ** 64n - 1n]) });
  assertOutputs(outputs, {
    bool_out: tensor([2], [1, 0], 'bool'),
    uint64_out: tensor([1], [2n ** 64n - 1n], 'uint64'),
  });
});

test('a value that does not fit is refused', async () => {
  const misfits = {
    int8: 128,
    uint8: -1,
    int32: 0.5,
    uint32: NaN,
    int64: 2n ** 63n,
    uint64: -1,
    bool: 2,
    float16: 7e4,
  };
  for (const [type, value] of Object.entries(misfits)) {
    await assert.rejects(runEcho({ [type]: vector([0, value]) }), { code: 'BAD_FEED', message: /at index 1/ }, type);
  }
  await assert.rejects(runEcho({ bool: vector(Uint8Array.of(255)) }), { code: 'BAD_FEED' });
});

test('float16 agrees with Float16Array, as bits and as values', async () => {
  const bits = Uint16Array.from({ length: 65536 }, (_, i) => i);
  const values = Float32Array.from(new Float16Array(bits.buffer));
  const asValues = ({ data }) => Array.from(new Float16Array(data.buffer));
  const outputs = await runEcho({ float16: vector(bits) });
  assert.deepEqual(Array.from(outputs.widened.data), Array.from(values));
  assert.deepEqual(asValues(outputs.float16_out), Array.from(values));

  const ties = Array.from(values.subarray(0, 0x7bff), (value, i) => (value + values[i + 1]) / 2);
  const hard = ties.flatMap((tie) => [tie, -tie * (1 + 2 ** -40), tie * (1 - 2 ** -40)]);
  const rounded = await runEcho({ float16: vector(hard), float32: vector([65519, 65520, -1e30, 1e-30]) });
  assert.deepEqual(asValues(rounded.float16_out), hard.map(Math.f16round));
  assert.deepEqual(asValues(rounded.narrowed), [65504, Infinity, -Infinity, 0]);
});

test('dynamic dimensions have names, and one name is one size', async () => {
  assert.deepEqual(echo.inputMetadata.find(({ name }) => name === 'left').shape, ['n', 'left:1']);
  assert.deepEqual(echo.outputMetadata.find(({ name }) => name === 'twice').shape, ['twice:0']);
  await assert.rejects(runEcho({ right: vector([1, 2]) }), { code: 'BAD_FEED', message: /"right".*n is 1 in "left"/ });
});

test('a scalar may have dims [1]', async () => {
  assert.deepEqual((await runEcho({ scalar: vector([3]) })).negated, tensor([], [-3]));
});

test('a feed for a bound input is ignored if it is equal', async () => {
  assert.ok(!echo.inputNames.includes('rate'));
  await runEcho({ rate: tensor([1], [16000], 'int64') });
  await assert.rejects(runEcho({ rate: { data: [8000] } }), { code: 'BAD_FEED', message: /"rate".*--constant/ });
});

test('runSync allocates no buffer to convert types', () => {
  const ones = new Array(5000).fill(1);
  assertAllocatesNothing(echo, { ...defaults, float16: tensor([5000], ones, 'float16'), int32: vector(ones) });
});
