import type { Feed, Feeds } from '../types/index.d.ts';
import type { AsyncRunner } from './backend.ts';
import { fail, quote, shapeText } from './errors.ts';
import type { BoundInput, Declaration, Input, Manifest } from './manifest.ts';
import { copyElements, type Elements, elementCount, holds, reuse, type Value } from './tensor.ts';

/** One input, with the value that it was last fed. */
interface Slot<D extends Declaration = Declaration> extends Value {
  readonly input: D;
  /** Where elements of another type are converted. */
  spare?: Elements;
}

const scalarDims: readonly number[] = [];

const isNumber = (value: unknown): boolean => typeof value === 'number';

export function refuse({ name, type, shape }: Declaration, problem: string, cause?: unknown): never {
  fail('BAD_FEED', `Input ${quote(name)} (${type} ${shapeText(shape)}) ${problem}`, cause);
}

function checkedDims(input: Declaration, dims: Feed['dims']): readonly number[] {
  const { shape } = input;
  if (dims == null) {
    for (const size of shape) if (typeof size === 'string') refuse(input, 'is dynamic, so its feed needs dims');
    return shape as number[];
  }
  if (!Array.isArray(dims) || !dims.every(isNumber)) refuse(input, 'needs dims that are an array of numbers');
  if (shape.length === 0 && dims.length === 1 && dims[0] === 1) return scalarDims;
  let fits = dims.length === shape.length;
  for (let axis = 0; fits && axis < dims.length; axis++) {
    const size = dims[axis];
    fits =
      typeof shape[axis] === 'string' ? Number.isInteger(size) && size >= 0 && size < 2 ** 31 : size === shape[axis];
  }
  return fits ? dims : refuse(input, `was given dims ${shapeText(dims)}`);
}

/** Stores every element, and refuses one that doesn't fit the input's type. */
function convert(input: Declaration, data: Feed['data'], target: Elements): void {
  const { type } = input;
  const isFloat = type.startsWith('float');
  const isBig = type.endsWith('int64');
  // Pixels are the commonest feed of another type, and every byte fits a float.
  if (isFloat && (data as Elements).BYTES_PER_ELEMENT === 1) {
    copyElements(target, data as Elements);
    return;
  }
  for (let i = 0; i < data.length; i++) {
    const element = data[i];
    const kind = typeof element;
    const number = Number(element);
    const isNumeric = kind === 'number' || kind === 'bigint' || (kind === 'boolean' && type === 'bool');
    let fits = false;
    if (isNumeric && isFloat) {
      target[i] = type === 'float16' ? FOLDER.half.fromHalf(FOLDER.half.toHalf(number)) : number;
      fits = Number.isFinite(target[i]) || !Number.isFinite(number);
    } else if (isNumeric && Number.isInteger(number)) {
      const exact = isBig ? BigInt(element) : number;
      target[i] = exact;
      fits = target[i] === exact && (type !== 'bool' || number <= 1);
    }
    if (!fits) refuse(input, `can't hold the ${kind} ${element} at index ${i}`);
  }
}

/** The elements in the computed type, without a copy if they already are. */
function checkedData(slot: Slot, data: Feed['data']): Elements {
  const { type } = slot.input;
  const native = holds(data, type);
  if (native && type !== 'float16' && type !== 'bool') return data;
  const target = reuse(slot.spare, type === 'float16' ? 'float32' : type, data.length);
  slot.spare = target;
  if (native && type === 'float16')
    for (let i = 0; i < data.length; i++) target[i] = FOLDER.half.fromHalf(data[i] as number);
  else convert(slot.input, data, target);
  return target;
}

function fill(slot: Slot, feeds: Feeds, takes?: AsyncRunner['takes']): void {
  const { input } = slot;
  const feed = feeds[input.name];
  const isOnGpu = (WITH_WEBGL || WITH_WEBGPU) && feed && takes?.(feed);
  let data: Feed['data'];
  let dims: Feed['dims'];
  try {
    dims = feed?.dims;
    data = isOnGpu ? scalarDims : feed?.data;
  } catch (error) {
    // A picture, or a tensor that lies on a GPU, says in a getter why it has no data. Any other error is the caller's.
    if (!feed.location) throw error;
    refuse(input, "can't be read", error);
  }
  if (typeof data !== 'object' || typeof data?.length !== 'number') {
    refuse(input, Object.hasOwn(feeds, input.name) ? 'needs a tensor: { type, data, dims }' : 'is missing');
  }
  if (feed.type != null && feed.type !== input.type) refuse(input, `was given type ${feed.type}`);
  slot.dims = checkedDims(input, dims);
  if (WITH_WEBGL || WITH_WEBGPU) slot.onGpu = isOnGpu ? feed : undefined;
  if (isOnGpu) return;
  const count = elementCount(slot.dims);
  if (data.length !== count)
    refuse(input, `needs ${count} elements for ${shapeText(slot.dims)}, but has ${data.length}`);
  slot.data = checkedData(slot, data);
}

function checkBound(slot: Slot<BoundInput>, feeds: Feeds): void {
  fill(slot, feeds);
  // As text, NaN equals NaN and a bigint equals its digits.
  if (slot.input.data.some((element, i) => `${element}` !== `${slot.data[i]}`)) {
    refuse(slot.input, 'was fixed by --constant to another value');
  }
}

/** Checked feeds in the order of the inputs. A state that the caller leaves out is undefined. */
export type CheckedFeeds = readonly (Value | undefined)[];

/** Returns a function that checks that the axes which are one size have one size. It takes each input's dims. */
export function sizeChecker(
  inputs: readonly Input[],
): (values: readonly (Pick<Value, 'dims'> | undefined)[]) => number[] {
  const sizes: number[] = [];
  const sources: number[] = [];
  return (values) => {
    sources.fill(-1);
    for (let i = 0; i < inputs.length; i++) {
      const dims = values[i]?.dims ?? scalarDims;
      for (let axis = 0; axis < dims.length; axis++) {
        const size = inputs[i].sizes[axis];
        if (typeof size === 'number') continue;
        const number = size[0];
        if (!(sources[number] >= 0)) {
          sources[number] = i;
          sizes[number] = dims[axis];
        } else if (sizes[number] !== dims[axis]) {
          const source = `${inputs[i].shape[axis]} is ${sizes[number]} in ${quote(inputs[sources[number]].name)}`;
          refuse(inputs[i], `was given dims ${shapeText(dims)}, but ${source}`);
        }
      }
    }
    return sizes;
  };
}

/** Returns a function that checks feeds. What it gives is valid until its next call. */
export function feedReader({ inputs, bound }: Manifest, takes?: AsyncRunner['takes']): (feeds: Feeds) => CheckedFeeds {
  const slotFor = <D extends Declaration>(input: D): Slot<D> => ({ input, data: new Uint8Array(), dims: scalarDims });
  const slots = inputs.map(slotFor);
  const boundSlots = new Map(bound.map((input) => [input.name, slotFor(input)]));
  const names = new Set(inputs.map(({ name }) => name));
  const checked: (Value | undefined)[] = [];
  const checkSizes = sizeChecker(inputs);

  return (feeds) => {
    if (typeof feeds !== 'object' || !feeds) fail('BAD_FEED', 'The feeds must be an object of tensors by input name');
    for (const name in feeds) {
      if (names.has(name)) continue;
      const slot = boundSlots.get(name);
      if (!slot) fail('BAD_FEED', `There is no input ${quote(name)}. The inputs are ${quote([...names])}`);
      checkBound(slot, feeds);
    }
    for (let i = 0; i < slots.length; i++) {
      const slot = slots[i];
      const isLeftOut = slot.input.state && !Object.hasOwn(feeds, slot.input.name);
      if (!isLeftOut) fill(slot, feeds, takes);
      checked[i] = isLeftOut ? undefined : slot;
    }
    checkSizes(checked);
    return checked;
  };
}
