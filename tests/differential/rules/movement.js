// Rules that move elements about.

import { INEXACT, isFloat, needs } from '../draft.js';
import { axesOf, inRun, isEverEmpty, isStatic, least, lifted, product } from '../sizes.js';
import { castTo } from './elementwise.js';

const SHAPE = { type: 'int64', bits: 0, scale: 20 };
const largest = (values) => ({
  scale: Math.max(...values.map((value) => value.scale)),
  bits: Math.max(...values.map((value) => value.bits)),
});

/** The product of the sizes of some axes, the way exporters compute it. */
function sizeAtRunTime(g, x, axes) {
  const shape = g.node('Shape', [x], { ...SHAPE, dims: [x.dims.length] });
  const factors = axes.map((axis) => g.node('Gather', [shape, g.integers([axis])], { dims: [1] }));
  return factors.reduce((a, b) => g.node('Mul', [a, b]), g.integers([1]));
}

export function transpose(g, x) {
  needs(x.dims.length >= 2);
  const [first, second, ...rest] = axesOf(x);
  const perm = g.pick([g.shuffled(axesOf(x)), g.shuffled(axesOf(x)), [first, ...rest, second]]);
  return g.node('Transpose', [x], { dims: perm.map((axis) => x.dims[axis]) }, { perm });
}

export function reshape(g, x) {
  const groups = [];
  for (const axis of axesOf(x)) {
    if (axis === 0 || g.chance(0.65)) groups.push([]);
    groups.at(-1).push(axis);
  }
  const parts = groups.flatMap((axes) => {
    const size = product(axes.map((axis) => x.dims[axis]));
    if (!isStatic(size)) return [{ size, axes }];
    const factor = g.pick([1, 2, 3, 4, 5, 7].filter((k) => size % k === 0));
    return g.chance(0.4) ? [{ size: factor }, { size: size / factor }] : [{ size }];
  });
  const ordered = g.chance(0.15) ? g.shuffled(parts) : parts;
  const dims = ordered.map(({ size }) => size);
  if (dims.filter((size) => !isStatic(size)).length <= 1 && !isEverEmpty(x) && g.chance(0.7)) {
    return g.node('Reshape', [x, g.integers(dims.map((size) => (isStatic(size) ? size : -1)))], { dims });
  }
  needs(dims.length > 0);
  const sizes = ordered.map(({ size, axes }) => (axes ? sizeAtRunTime(g, x, axes) : g.integers([size])));
  const target = g.node('Concat', sizes, { dims: [dims.length] }, { axis: 0 });
  return g.node('Reshape', [x, target], { dims }, { allowzero: 1 });
}

export function unitAxes(g, x) {
  const axis = g.between(0, x.dims.length);
  if (x.dims[axis] === 1) return g.node('Squeeze', [x, g.integers([axis])], { dims: x.dims.toSpliced(axis, 1) });
  if (g.chance(0.6)) return g.node('Unsqueeze', [x, g.integers([axis])], { dims: x.dims.toSpliced(axis, 0, 1) });
  return g.node('Flatten', [x], { dims: [product(x.dims.slice(0, axis)), product(x.dims.slice(axis))] }, { axis });
}

export function slice(g, x) {
  const axis = g.pick(axesOf(x));
  const step = g.pick([1, 1, 1, 2, 3, -1, -2]);
  const ends = [g.pick([0, 0, 1, 2, -3, -99]), g.pick([2 ** 31 - 1, 2 ** 63 - 2 ** 10, -1, 3, 5])];
  const [start, end] = step > 0 ? ends : [g.pick([-1, -2, 4, 99]), g.pick([-99, -99, 0])];
  const count = lifted((length) => {
    const clamp = (at, low, high) => Math.min(Math.max(at < 0 ? at + length : at, low), high);
    const span =
      step > 0
        ? clamp(end, 0, length) - clamp(start, 0, length)
        : clamp(end, -1, length - 1) - clamp(start, 0, length - 1);
    return Math.max(Math.ceil(span / step), 0);
  }, x.dims[axis]);
  needs(g.hasEmpty || least(count) > 0);
  const operands = [start, BigInt(end), g.spelt(axis, x.dims.length), step].map((number) => g.integers([number]));
  return g.node('Slice', [x, ...operands], { dims: x.dims.with(axis, count) });
}

export function pad(g, x) {
  needs(x.dims.length > 0 && x.type !== 'bool');
  const mode = g.pick(['constant', 'constant', 'constant', 'edge', 'reflect', 'wrap']);
  needs(mode === 'constant' || !isEverEmpty(x));
  const onlySpatial = x.dims.length > 2 && g.chance(0.7);
  const amount = (size, axis) => {
    if (onlySpatial ? axis < 2 : g.chance(0.5)) return 0;
    if (mode === 'constant') return g.between(least(size) > 2 ? -1 : 0, 2);
    return g.between(0, Math.min(least(size) - 1, 2));
  };
  const [before, after] = [x.dims.map(amount), x.dims.map(amount)];
  const dims = x.dims.map((size, axis) => lifted((length) => length + before[axis] + after[axis], size));
  const filler = mode === 'constant' && g.chance(0.3) ? g.scalar(1, x.type) : undefined;
  return g.node('Pad', [x, g.integers([...before, ...after]), filler], { dims }, { mode });
}

export function concatOf(g, parts, axis) {
  const length = lifted((...sizes) => sizes.reduce((a, b) => a + b), ...parts.map(({ dims }) => dims[axis]));
  const dims = parts[0].dims.with(axis, length);
  return g.node('Concat', parts, { dims, ...largest(parts) }, { axis: g.spelt(axis, dims.length) });
}

export function concat(g, x) {
  const axis = g.pick(axesOf(x));
  const part = () => {
    const value = g.valueLike({ type: x.type, dims: g.chance(0.5) ? x.dims : x.dims.with(axis, g.size()) });
    return isFloat(x) && g.chance(0.5) ? g.node(g.pick(['Relu', 'Neg']), [value]) : value;
  };
  return concatOf(g, g.shuffled([x, ...g.list(g.between(1, 3), part)]), axis);
}

export function split(g, x) {
  const axis = g.pick(axesOf(x).filter((k) => isStatic(x.dims[k]) && x.dims[k] > 1));
  const first = g.between(1, x.dims[axis] - 1);
  const sizes = [first, x.dims[axis] - first];
  const results = sizes.map((size) => ({ dims: x.dims.with(axis, size) }));
  return g.nodeWithResults('Split', [x, g.integers(sizes)], { axis }, results);
}

export function repeat(g, x) {
  needs(x.dims.length > 0);
  if (g.chance(0.5)) {
    const times = x.dims.map(() => g.pick([1, 1, 2, 3]));
    return g.node('Tile', [x, g.integers(times)], { dims: x.dims.map((size, k) => product([size, times[k]])) });
  }
  const dims = [...g.list(g.flag(), g.size.bind(g)), ...x.dims.map((size) => (size === 1 ? g.size() : size))];
  const shape = dims.every(isStatic) ? g.integers(dims) : g.node('Shape', [g.input(dims)], { dims: [dims.length] });
  return g.node('Expand', [x, shape], { dims });
}

/** Positions along an axis of this size, negative ones too. */
function positions(g, dims, size, type = 'int64') {
  needs(least(size) > 0);
  if (dims.every(isStatic) && g.chance(0.5)) {
    return g.constant(dims, type, 20, () => g.between(-least(size), least(size) - 1));
  }
  return g.input(dims, type, 20, (run) => g.between(-inRun(size, run), inRun(size, run) - 1));
}

export function gather(g, x) {
  const axis = g.pick(axesOf(x));
  const outer = g.list(g.between(0, 2), () => g.size());
  const type = g.pick(['int64', 'int32']);
  return g.pick([
    () => {
      const dims = x.dims.toSpliced(axis, 1, ...outer);
      return g.node('Gather', [x, positions(g, outer, x.dims[axis], type)], { dims }, { axis });
    },
    () => {
      const dims = x.dims.with(axis, g.size());
      return g.node('GatherElements', [x, positions(g, dims, x.dims[axis], type)], { dims }, { axis });
    },
    () => g.node('GatherND', [x, positions(g, [...outer, 1], x.dims[0])], { dims: [...outer, ...x.dims.slice(1)] }),
  ])();
}

/** Positions may repeat, so plain replacement, whose order ONNX leaves open, gets only one. */
export function scatter(g, x) {
  needs((x.type === 'float32' || x.type === 'int32') && x.dims.length > 0);
  const reduction = g.pick(['none', 'add', 'max', 'min']);
  const count = reduction === 'none' ? 1 : g.between(1, 4);
  const [op, axis] = g.chance(0.5) ? ['ScatterElements', g.pick(axesOf(x))] : ['ScatterND', 0];
  const updates = g.input(x.dims.with(axis, count), x.type);
  const targets = positions(g, op === 'ScatterND' ? [count, 1] : updates.dims, x.dims[axis]);
  const result = { ...largest([x, updates]), scale: x.scale + count * updates.scale };
  return g.node(op, [x, targets, updates], result, op === 'ScatterND' ? { reduction } : { axis, reduction });
}

export function blocks(g, x) {
  needs(x.dims.length === 4 && isFloat(x));
  const [batch, channels, ...image] = x.dims;
  const times = (factor) => (size) => lifted((length) => length * factor, size);
  if (isStatic(channels) && channels % 4 === 0) {
    const dims = [batch, channels / 4, ...image.map(times(2))];
    return g.node('DepthToSpace', [x], { dims }, { blocksize: 2, mode: g.pick(['DCR', 'CRD']) });
  }
  needs(image.flat().every((size) => size % 2 === 0));
  return g.node('SpaceToDepth', [x], { dims: [batch, times(4)(channels), ...image.map(times(0.5))] }, { blocksize: 2 });
}

export function reverseSequence(g, x) {
  needs(x.dims.length >= 2 && !isEverEmpty(x));
  const time = g.flag();
  const lengths = g.input([x.dims[1 - time]], 'int64', 20, (run) => g.between(1, inRun(x.dims[time], run)));
  return g.node('ReverseSequence', [x, lengths], {}, { time_axis: time, batch_axis: 1 - time });
}

export function oneHot(g, x) {
  needs(x.type === 'int64' || x.type === 'int32');
  const [axis, depth] = [g.between(0, x.dims.length), g.staticSize()];
  const values = g.constant([2], 'float32', 1, (k) => k - 0.25);
  const result = { type: 'float32', dims: x.dims.toSpliced(axis, 0, depth), bits: 2, scale: 1 };
  return g.node('OneHot', [x, g.scalar(depth, 'int64'), values], result, { axis });
}

export function triangle(g, x) {
  needs(x.dims.length >= 2);
  return g.node('Trilu', [x, g.scalar(g.between(-2, 2), 'int64')], {}, { upper: g.flag() });
}

/** The factors are powers of two, so that no position is a tie that rounding could decide. */
export function resize(g, x) {
  needs(x.type === 'float32' && (x.dims.length === 3 || x.dims.length === 4) && !isEverEmpty(x));
  const factors = x.dims.map((size, axis) => (axis < 2 ? 1 : g.pick([1, 2, 2, 4, least(size) > 1 ? 0.5 : 2])));
  const dims = x.dims.map((size, axis) => lifted((length) => Math.floor(length * factors[axis]), size));
  const scales = g.constant([factors.length], 'float32', 1, (axis) => factors[axis]);
  const mode = g.pick(['nearest', 'linear', 'linear', x.dims.length === 4 ? 'cubic' : 'nearest']);
  const transforms = ['half_pixel', 'asymmetric', mode === 'nearest' ? 'asymmetric' : 'align_corners'];
  needs(factors.some((factor) => factor !== 1));
  const attributes = { mode, coordinate_transformation_mode: g.pick(transforms), nearest_mode: 'floor' };
  return g.node('Resize', [x, undefined, scales], { dims, ...(mode !== 'nearest' && INEXACT) }, attributes);
}

/** Only by interpolating, since the nearest pixel may be a tie. The grid reaches outside the image. */
export function gridSample(g, x) {
  needs(x.type === 'float32' && x.dims.length === 4 && !isEverEmpty(x));
  const places = g.list(2, () => g.size());
  const grid = g.weights([x.dims[0], ...places, 2], x.type, 2);
  const attributes = { padding_mode: g.pick(['zeros', 'border', 'reflection']), align_corners: g.flag() };
  return g.node('GridSample', [x, grid], { dims: [...x.dims.slice(0, 2), ...places], ...INEXACT }, attributes);
}

/** 0, 1, 2 and so on, as far as an axis of `x` goes. */
export function positionsAlong(g, x, axis) {
  const length = g.node('Squeeze', [sizeAtRunTime(g, x, [axis])], { dims: [] });
  return g.node('Range', [g.scalar(0, 'int64'), length, g.scalar(1, 'int64')], { dims: [x.dims[axis]] });
}

/** Adds something that is computed from the shape alone, like position numbers. */
export function fromShape(g, x) {
  needs(x.type === 'float32' && x.dims.length > 0);
  const length = g.node('Squeeze', [sizeAtRunTime(g, x, [x.dims.length - 1])], { dims: [] });
  const number = (value) => g.scalar(value, 'int64');
  const range = positionsAlong(g, x, x.dims.length - 1);
  const source = g.pick([range, length, g.node('Div', [g.node('Sub', [number(4), length]), number(3)])]);
  const small = g.node('Mod', [source, number(3)], { scale: 2 });
  return g.node('Add', [x, castTo(g, small, 'float32')], { scale: x.scale + 2 });
}
