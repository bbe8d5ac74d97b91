// If and Loop. Their values are held outside the heap, which nested stages reuse, in buffers that last between runs.

import { fail, shapeText } from '../errors.ts';
import type { WasmAction, WasmPort } from '../manifest.ts';
import { arrayOf, copyElements, sameDims, type Value } from '../tensor.ts';
import type { Machine } from './machine.ts';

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

/** Copies `source` out of the heap, to held[position]. */
function hold(held: Value[], position: number, source: Value): void {
  const data = resized(held[position], source, source.data.length);
  copyElements(data, source.data);
  held[position] = { data, dims: source.dims };
}

/** Stores one iteration's slice in the stack at held[position]. */
function stack(held: Value[], position: number, slice: Value, iteration: number): void {
  const { length } = slice.data;
  const dims = [iteration + 1, ...slice.dims];
  if (iteration > 0 && !sameDims(held[position].dims.with(0, iteration + 1), dims)) {
    fail('BAD_FEED', `A Loop's scan output changed its shape to ${shapeText(slice.dims)}`);
  }
  const data = resized(held[position], slice, (iteration + 1) * length, true);
  copyElements(data, slice.data, iteration * length);
  held[position] = { data, dims };
}

const iterationValue = { data: /* @__PURE__ */ new BigInt64Array(1), dims: [] };

export type ControlFlow = typeof controlFlow;

/** Fills `held` with the tensors for `ports`, which the following stage receives. */
export function controlFlow(
  machine: Machine,
  action: Extract<WasmAction, { kind: 'if' | 'loop' }>,
  firstCarried: readonly Value[],
  held: Value[],
  ports: readonly WasmPort[],
): Value[] {
  if (action.kind === 'if') {
    const results = machine.run(machine.sizes.get(action.condition) ? action.whenTrue : action.whenFalse, []);
    for (let i = 0; i < results.length; i++) hold(held, i, results[i]);
    return held;
  }
  const trips = machine.sizes.get(action.trips);
  const carried = firstCarried.length;
  for (let i = 0; i < carried; i++) hold(held, i, firstCarried[i]);
  for (let i = carried; i < ports.length; i++) {
    const data = held[i]?.data.subarray(0, 0) ?? new arrayOf[ports[i].type](0);
    held[i] = { data, dims: ports[i].dims.map(() => 0) };
  }
  for (let iteration = 0; iteration < trips; iteration++) {
    iterationValue.data[0] = BigInt(iteration);
    const results = machine.run(action.body, [iterationValue, ...held]);
    for (let i = 0; i < carried; i++) hold(held, i, results[1 + i]);
    for (let i = carried; i < ports.length; i++) stack(held, i, results[1 + i], iteration);
    if (!results[0].data[0]) break;
  }
  return held;
}
