// Tensors for tests: making them, and comparing them.

import { arrayOf as ARRAY_OF } from '../../runtime-js/src/tensor.ts';

export { ARRAY_OF };

export const sizeOf = (dims) => dims.reduce((a, b) => a * b, 1);

/** A tensor of the given values, which may be strings as in a JSON graph. */
export function tensor(dims, values, type = 'float32') {
  if (values.length !== sizeOf(dims)) throw new Error(`${values.length} values don't fill [${dims}]`);
  if (type === 'float16') return { type, dims, data: new Uint16Array(Float16Array.from(values, Number).buffer) };
  return { type, dims, data: ARRAY_OF[type].from(values, /int64$/.test(type) ? BigInt : Number) };
}

export const longs = (dims, values) => tensor(dims, values, 'int64');

/** Declares an input of a JSON graph. */
export const input = (name, dims, type = 'float32') => ({ name, type, dims });

/** The elements as numbers, where `data` has float16's bits. */
export function valuesOf({ type, data }) {
  return type === 'float16' ? new Float16Array(data.buffer, data.byteOffset, data.length) : data;
}

/** Returns `random(dims, low = -1, high = 1, type = 'float32')`, which gives the same tensors in every run. */
export function seeded(seed) {
  let state = seed;
  const next = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return state / 2 ** 32;
  };
  return (dims, low = -1, high = 1, type = 'float32') => {
    const values = Array.from({ length: sizeOf(dims) }, () => low + (high - low) * next());
    return tensor(dims, type.startsWith('float') ? values : values.map(Math.floor), type);
  };
}

/**
 * How `actual` differs from `expected`, in words, or undefined if it passes. Types, dims, integers, NaN and
 * infinities must be equal. Other floats may be off by 1e-5 + 1e-3 * |expected| (1e-3 + 1e-2 * |expected| for
 * float16), or instead by `toleranceOfMax` times the largest expected magnitude.
 */
export function mismatch(actual, expected, toleranceOfMax) {
  if (!actual) return 'is missing';
  const describe = ({ type, dims, data }) => `${type}[${dims}] in ${data.constructor.name}(${data.length})`;
  if (describe(actual) !== describe(expected)) return `is ${describe(actual)}, expected ${describe(expected)}`;

  const got = valuesOf(actual);
  const wanted = valuesOf(expected);
  const isFloat = expected.type.startsWith('float');
  let [absolute, relative] = expected.type === 'float16' ? [1e-3, 1e-2] : [1e-5, 1e-3];
  if (isFloat && toleranceOfMax !== undefined) {
    const largest = wanted.reduce((most, x) => (Number.isFinite(x) ? Math.max(most, Math.abs(x)) : most), 0);
    [absolute, relative] = [toleranceOfMax * largest, 0];
  }
  const at = wanted.findIndex((x, k) =>
    isFloat && Number.isFinite(x)
      ? !(Math.abs(got[k] - x) <= absolute + relative * Math.abs(x))
      : !Object.is(got[k], x),
  );
  return at < 0 ? undefined : `has ${got[at]} at position ${at}, expected ${wanted[at]}`;
}

/** The same for outputs by name. Only the expected ones are looked at. */
export function outputMismatch(outputs, expected, toleranceOfMax) {
  for (const [name, wanted] of Object.entries(expected)) {
    const difference = mismatch(outputs[name], wanted, toleranceOfMax);
    if (difference) return `${JSON.stringify(name)} ${difference}`;
  }
}

export function assertOutputs(outputs, expected, toleranceOfMax) {
  const difference = outputMismatch(outputs, expected, toleranceOfMax);
  if (difference) throw new Error(difference);
}
