// What this release's programs share. Every expected value is computed here or written out, never by netkiln.

import assert from 'node:assert/strict';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { convertModel, scratchFolder } from '../today.js';

export const fixture = (path) => join(import.meta.dirname, path);
export const importFrom = (folder, file = 'index.js') => import(pathToFileURL(join(folder, file)));

/** Resolves to the standard output of a command that must succeed. */
export async function succeed(args, options) {
  const { status, stdout, stderr } = await convertModel(args, options);
  assert.equal(status, 0, stderr);
  return stdout;
}

export async function convert(model, flags = [], folder = join(scratchFolder(), 'out')) {
  await succeed([model, '-o', folder, ...flags]);
  return folder;
}

/** Objects may have more keys than expected. Arrays may not have more elements. */
export function assertHas(actual, expected, place = 'value') {
  if (typeof expected !== 'object' || expected === null) return assert.equal(actual, expected, `${place} is ${actual}`);
  assert.ok(typeof actual === 'object' && actual !== null, `${place} is ${actual}`);
  if (Array.isArray(expected)) assert.equal(actual.length, expected.length, `${place} has ${actual.length} elements`);
  for (const key of Object.keys(expected)) assertHas(actual[key], expected[key], `${place}.${key}`);
}

export const ARRAYS = {
  float32: Float32Array,
  float16: Uint16Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  bool: Uint8Array,
};

/** For float16, the values are bits. */
export function tensor(dims, values, type = 'float32') {
  return { type, dims, data: ARRAYS[type].from(values, type.endsWith('int64') ? BigInt : Number) };
}

/** Exact without a tolerance, down to NaN and the sign of zero. */
export function assertTensor(actual, expected, tolerance = 0, name = 'the tensor') {
  assertHas(actual, { type: expected.type, dims: expected.dims }, name);
  assert.ok(actual.data instanceof ARRAYS[expected.type], `${name} is in another kind of array`);
  const isClose = (value, i) => expected.type === 'float32' && Math.abs(value - expected.data[i]) < tolerance;
  const values = Array.from(actual.data, (value, i) => (isClose(value, i) ? expected.data[i] : value));
  assert.deepEqual({ [name]: values }, { [name]: [...expected.data] });
}

export function assertOutputs(actual, expected, tolerance) {
  assert.deepEqual(Object.keys(actual).sort(), Object.keys(expected).sort());
  for (const name of Object.keys(expected)) assertTensor(actual[name], expected[name], tolerance, name);
}

/** y = scale * x w and next = count + [1, 10], where x is [batch, 32]. The scaling is a local function. */
export const DENSE = fixture('model/dense.onnx');
/** Allows for a float32 sum of 32 terms in any order. */
export const ROUNDING = 1e-4;

export function denseRun(batch = 2) {
  const x = Array.from({ length: 32 * batch }, (_, i) => ((i * i) % 7) - 3);
  const weight = (i, j) => (((7 * i + 3 * j) % 11) - 5) / 7;
  const y = x.map((_, at) => {
    const row = x.slice(at - (at % 32)).slice(0, 32);
    return 2 * row.reduce((sum, value, i) => sum + value * weight(i, at % 32), 0);
  });
  return {
    feeds: { x: tensor([batch, 32], x), scale: tensor([], [2]), count: tensor([2], [3, 4], 'int32') },
    expected: { y: tensor([batch, 32], y), next: tensor([2], [4, 14], 'int32') },
  };
}

export async function assertDense(model, batch) {
  const { feeds, expected } = denseRun(batch);
  assertOutputs(await model.run(feeds), expected, ROUNDING);
}
