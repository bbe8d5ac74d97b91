// A cache lies in a back end with its growing axis in front. The caller sees it in the model's own order.

import { copyElements, type Elements, elementCount, type Value } from '../tensor.ts';

export function movedDims(dims: readonly number[], from: number, to: number): readonly number[] {
  if (from === to) return dims;
  const moved = [...dims];
  moved.splice(to, 0, ...moved.splice(from, 1));
  return moved;
}

/** Moves an axis to the front or from the front, which swaps two blocks of axes. Without a move it gives `value`. */
export function withAxisMoved(value: Value, from: number, to: number): Value {
  if (from === to) return value;
  const { data, dims } = value;
  const split = from || 1;
  const end = from + to + 1;
  const [rows, columns, length] = [dims.slice(0, split), dims.slice(split, end), dims.slice(end)].map(elementCount);
  const moved = new (data.constructor as new (length: number) => Elements)(data.length);
  for (let row = 0; row < rows; row++) {
    for (let column = 0; column < columns; column++) {
      const start = (row * columns + column) * length;
      copyElements(moved, data.subarray(start, start + length), (column * rows + row) * length);
    }
  }
  return { data: moved, dims: movedDims(dims, from, to) };
}
