// Work along axes. Epsilons are large, since dividing by a tiny deviation would magnify rounding without limit.

import { INEXACT, isExact, isFloat, needs } from '../draft.js';
import { axesOf, isEverEmpty, isStatic, least, most, product } from '../sizes.js';
import { withEpilogue } from './elementwise.js';

const EPSILON = 0.25;
const NORMALIZED = { ...INEXACT, scale: 3 };

function reduced(x, axes, keepdims) {
  return x.dims.flatMap((size, axis) => (axes.includes(axis) ? Array(keepdims).fill(1) : [size]));
}

export function reduce(g, x) {
  needs(isFloat(x) || /^int(32|64)/.test(x.type));
  const axes = g.shuffled(axesOf(x)).slice(0, g.between(1, 3));
  const count = product(axes.map((axis) => x.dims[axis]));
  const sum = { scale: x.scale * Math.max(most(count), 1) };
  const kinds = Object.entries({
    ReduceSum: sum,
    ReduceL1: sum,
    ...(least(count) > 0 && { ReduceMax: {}, ReduceMin: {} }),
    ...(least(count) > 0 && isFloat(x) && { ReduceMean: INEXACT, ReduceLogSumExp: { ...INEXACT, scale: 8 } }),
    ...(isFloat(x) && { ReduceL2: { ...INEXACT, ...sum } }),
    ...(isFloat(x) && x.scale <= 1 && { ReduceProd: INEXACT }),
  });
  const [op, result] = g.pick(kinds);
  const keepdims = g.flag();
  // onnxruntime passes over a negative axis of an empty tensor.
  const spelt = g.integers(axes.map((axis) => (isEverEmpty(x) ? axis : g.spelt(axis, x.dims.length))));
  const y = g.node(op, [x, spelt], { dims: reduced(x, axes, keepdims), ...result }, { keepdims });
  return isFloat(y) && g.chance(0.4) ? withEpilogue(g, y) : y;
}

export function selection(g, x) {
  needs(isExact(x) && (isFloat(x) || x.type === 'int32') && !isEverEmpty(x));
  const axis = g.pick(axesOf(x));
  const positions = { type: 'int64', bits: 0, scale: most(x.dims[axis]) };
  if (g.chance(0.5)) {
    const attributes = { axis, keepdims: g.flag(), select_last_index: g.flag() };
    const dims = reduced(x, [axis], attributes.keepdims);
    return g.node(g.pick(['ArgMax', 'ArgMin']), [x], { ...positions, dims }, attributes);
  }
  const k = g.between(1, least(x.dims[axis]));
  const dims = x.dims.with(axis, k);
  return g.nodeWithResults('TopK', [x, g.integers([k])], { axis, largest: g.flag() }, [
    { dims },
    { ...positions, dims },
  ]);
}

export function runningSum(g, x) {
  needs(isExact(x) && (isFloat(x) || /^int(32|64)/.test(x.type)));
  const axis = g.pick(axesOf(x));
  const result = { scale: x.scale * Math.max(most(x.dims[axis]), 1) };
  return g.node('CumSum', [x, g.scalar(axis, 'int64')], result, { exclusive: g.flag(), reverse: g.flag() });
}

export function softmax(g, x) {
  needs(isFloat(x));
  const axis = g.spelt(g.pick(axesOf(x)), x.dims.length);
  if (g.chance(0.3)) return g.node('LogSoftmax', [x], { ...INEXACT, scale: 2 * x.scale + 4 }, { axis });
  return g.node('Softmax', [x], { ...INEXACT, scale: 1 }, { axis });
}

export function normalization(g, x) {
  needs(x.type === 'float32' && !isEverEmpty(x));
  if (x.dims.length >= 3 && isStatic(x.dims[1]) && g.chance(0.5)) {
    const operands = [x, g.weights([x.dims[1]]), g.weights([x.dims[1]])];
    if (g.chance(0.5)) return g.node('InstanceNormalization', operands, NORMALIZED, { epsilon: EPSILON });
    const groups = g.pick([1, 2, 3].filter((count) => x.dims[1] % count === 0));
    return g.node('GroupNormalization', operands, NORMALIZED, { epsilon: EPSILON, num_groups: groups });
  }
  const axis = g.pick(axesOf(x).slice(-2));
  const operands = [x, ...g.list(g.between(1, 2), () => g.weights(x.dims.slice(axis)))];
  return g.node('LayerNormalization', operands, NORMALIZED, { epsilon: EPSILON, axis });
}

export function localResponse(g, x) {
  needs(x.type === 'float32' && x.dims.length === 4);
  return g.node('LRN', [x], INEXACT, { size: g.pick([1, 3, 5]), alpha: 0.5, beta: 0.75 });
}

/** Layer or RMS normalisation in parts, as exporters write it, and at times just not quite that. */
export function spelledOutNormalization(g, x) {
  needs(isFloat(x) && !isEverEmpty(x));
  const axis = g.pick(axesOf(x));
  const mean = (value) => {
    const along = g.chance(0.9) ? axis : g.pick(axesOf(x));
    return g.node('ReduceMean', [value, g.integers([along])], { dims: reduced(x, [along], 1) });
  };
  const centred = g.chance(0.7) ? g.node('Sub', [x, mean(x)]) : x;
  const squares = g.chance(0.5) ? g.node('Pow', [centred, g.scalar(2, x.type)]) : g.node('Mul', [centred, centred]);
  const root = g.node('Sqrt', [g.node('Add', [mean(squares), g.scalar(EPSILON, x.type)])]);
  const numerator = g.chance(0.9) ? centred : x;
  const result = { ...INEXACT, scale: numerator === centred ? 3 : 2 * x.scale };
  if (g.chance(0.5)) return g.node('Div', [numerator, root], result);
  return g.node('Mul', [numerator, g.node('Reciprocal', [root])], result);
}
