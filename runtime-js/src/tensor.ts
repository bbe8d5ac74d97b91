import type { TensorData, TensorType } from '../types/index.d.ts';

export type Elements = TensorData[TensorType];

/** A tensor in the type that kernels compute in, which for float16 is float32. */
export interface Value {
  data: Elements;
  dims: readonly number[];
  /** The caller's own tensor, where that lies on a GPU or is a picture. `data` then means nothing. */
  onGpu?: object;
}

interface ElementsConstructor {
  new (length: number): Elements;
  new (buffer: ArrayBuffer, offset?: number, length?: number): Elements;
  readonly BYTES_PER_ELEMENT: number;
}

export const arrayOf: Readonly<Record<TensorType, ElementsConstructor>> = {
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

/** Unlike instanceof, this also knows arrays from another realm, such as an iframe or a test sandbox. */
export function holds(data: unknown, type: TensorType): data is Elements {
  const Expected = arrayOf[type];
  return data instanceof Expected || (data as Elements)?.[Symbol.toStringTag] === Expected.name;
}

export function elementCount(dims: readonly number[]): number {
  let count = 1;
  for (let axis = 0; axis < dims.length; axis++) count *= dims[axis];
  return count;
}

export function sameDims(a: readonly number[], b: readonly number[]): boolean {
  for (let axis = 0; axis < a.length; axis++) if (a[axis] !== b[axis]) return false;
  return a.length === b.length;
}

/** Both must hold the same type, which TypeScript can't express for the union. */
export function copyElements(target: Elements, source: Elements, offset = 0): void {
  (target as Uint8Array).set(source as Uint8Array, offset);
}

/** `spare` if it has the length, else a new array. Runs with unchanged shapes must allocate no buffer. */
export function reuse(spare: Elements | undefined, type: TensorType, length: number): Elements {
  return spare?.length === length ? spare : new arrayOf[type](length);
}
