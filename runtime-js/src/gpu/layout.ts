// On a GPU, a tensor is rows of its last axis, and each row is padded with zeros to whole quads of 32-bit words.

import { fail, shapeText } from '../errors.ts';
import { type Elements, elementCount } from '../tensor.ts';
import type { GpuTensor } from './plan.ts';

export const QUAD_BYTES = 16;
/** The `data` of a value whose elements are only on the device. */
export const NO_ELEMENTS: Elements = /* @__PURE__ */ new Uint8Array();

/** A tensor at the current sizes. */
export interface Placed extends Omit<GpuTensor, 'dims'> {
  readonly dims: readonly number[];
  readonly rows: number;
  readonly columns: number;
  readonly layers: number;
  /** In each layer. */
  readonly quads: number;
}

export function place(tensor: Omit<GpuTensor, 'dims'>, dims: readonly number[]): Placed {
  const rows = elementCount(dims.slice(0, -1));
  const columns = dims.at(-1) ?? 1;
  const layers = tensor.layered ? 4 : 1;
  return { ...tensor, dims, rows, columns, layers, quads: Math.ceil(rows / layers) * Math.ceil(columns / 4) };
}

export function tooLarge({ name, type, dims }: Placed, limit: string): never {
  fail('OUT_OF_MEMORY', `This GPU can't hold ${name} (${type} ${shapeText(dims)}): its limit is ${limit}`);
}

export type Words = Float32Array<ArrayBuffer> | Int32Array<ArrayBuffer> | Uint32Array<ArrayBuffer>;

/** A view of `quads` quads as the words that hold a tensor's elements. */
export function wordsIn(buffer: ArrayBuffer, offset: number, quads: number, { type }: Placed): Words {
  const View = type === 'float32' ? Float32Array : type.startsWith('uint') ? Uint32Array : Int32Array;
  return new View(buffer, offset, quads * 4);
}

/** Fills `words`, whose padding must be zeros. Rejects a 64-bit integer that they can't hold. */
export function pack(tensor: Placed, data: Elements, words: Words): void {
  const { rows, columns } = tensor;
  const padding = -columns & 3;
  const isWide = tensor.type.endsWith('64');
  if (!padding && !isWide) {
    words.set(data as Int32Array);
    return;
  }
  for (let row = 0, from = 0, to = 0; row < rows; row++, to += padding) {
    for (let column = 0; column < columns; column++, from++, to++) {
      const value = Number(data[from]);
      words[to] = value;
      if (isWide && words[to] !== value) {
        fail('BAD_FEED', `Input ${tensor.name} has ${data[from]} at index ${from}, but a GPU holds only 32 bits`);
      }
    }
  }
}

/** `words` holds the layers end to end. */
export function unpack({ rows, columns, layers, type }: Placed, words: Words, data: Elements): void {
  const rowWords = (columns + 3) & ~3;
  const isWide = type.endsWith('64');
  if (layers === 1 && rowWords === columns && !isWide) {
    (data as Int32Array).set(words.subarray(0, data.length));
    return;
  }
  for (let row = 0, to = 0; row < rows; row++) {
    const start = (row % layers) * (words.length / layers) + Math.floor(row / layers) * rowWords;
    for (let from = start; from < start + columns; from++) data[to++] = isWide ? BigInt(words[from]) : words[from];
  }
}
