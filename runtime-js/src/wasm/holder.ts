// The values of If and Loop are held outside the heap, which nested stages reuse, in buffers that last between runs.

import type { Holder } from '../control.ts';
import { arrayOf, copyElements, type Value } from '../tensor.ts';

/** `length` elements like `like`, in the buffer of `spare` if they fit. With `keep`, its content stays and can grow. */
function resized(spare: Value | undefined, like: Value, length: number, keep = false): Value['data'] {
  if (spare?.data.length === length) return spare.data;
  const Elements = like.data.constructor as typeof arrayOf.float32;
  const bytes = length * Elements.BYTES_PER_ELEMENT;
  if (spare && spare.data.buffer.byteLength >= bytes) return new Elements(spare.data.buffer, 0, length);
  const data = new Elements(new ArrayBuffer(keep ? 2 * bytes : bytes), 0, length);
  if (spare && keep) copyElements(data, spare.data);
  return data;
}

export const outsideHeap: Holder<Value> = {
  copy(source, earlier) {
    const data = resized(earlier, source, source.data.length);
    copyElements(data, source.data);
    return { data, dims: source.dims };
  },
  empty: ({ type, dims }, earlier) => ({
    data: earlier?.data.subarray(0, 0) ?? new arrayOf[type](0),
    dims: dims.map(() => 0),
  }),
  stack(slice, earlier) {
    const data = resized(earlier, slice, earlier.data.length + slice.data.length, true);
    copyElements(data, slice.data, earlier.data.length);
    return { data, dims: [earlier.dims[0] + 1, ...slice.dims] };
  },
};
