// Matrix products, attention and recurrent layers.

import { INEXACT, isFloat, needs } from '../draft.js';
import { inRun, isEverEmpty, isStatic, most } from '../sizes.js';
import { withEpilogue } from './elementwise.js';
import { concatOf, positionsAlong, transpose } from './movement.js';

/** The power of two at which weights keep a sum of this many terms small. */
export function weightScale(x, terms) {
  return 2 ** -Math.max(Math.round(Math.log2(x.scale * Math.sqrt(most(terms) || 1))) - 1, 0);
}

export const productOf = (x, w) => ({ scale: 3, bits: x.bits + w.bits });

function times(g, x, columns) {
  const w = g.weights([x.dims.at(-1), columns], x.type, weightScale(x, x.dims.at(-1)));
  return g.node('MatMul', [x, w], { dims: x.dims.with(-1, columns), ...productOf(x, w) });
}

export function linear(g, x) {
  needs(isFloat(x) && x.dims.length > 0);
  return withEpilogue(g, times(g, x, g.chance(0.3) ? x.dims.at(-1) : g.size()));
}

/** Products of one operand, which a pass merges into one. */
export function siblings(g, x) {
  needs(isFloat(x) && x.dims.length >= 2);
  const products = g.list(g.between(2, 3), () => {
    const y = times(g, x, g.staticSize());
    return g.chance(0.5) ? y : g.node('Add', [y, g.constant(y.dims.slice(-1), x.type)], { bits: Math.max(y.bits, 3) });
  });
  return g.chance(0.4) ? concatOf(g, products, x.dims.length - 1) : products.map((y) => transpose(g, y));
}

export function batchedProduct(g, x) {
  needs((isFloat(x) || /^int(32|64)/.test(x.type)) && x.dims.length >= 2);
  const batch = x.dims.slice(g.between(0, x.dims.length - 2), -2).map((size) => (g.chance(0.3) ? 1 : size));
  const onLeft = g.chance(0.6);
  const depth = x.dims.at(onLeft ? -1 : -2);
  const isVector = g.chance(0.15);
  const other = g.size();
  const dims = isVector ? [depth] : [...batch, ...(onLeft ? [depth, other] : [other, depth])];
  const y = g.weights(dims, x.type, isFloat(x) ? weightScale(x, depth) : 3);
  const result = {
    ...(isFloat(x) ? productOf(x, y) : { scale: x.scale * 3 * most(depth) }),
    dims: x.dims.toSpliced(onLeft ? -1 : -2, 1, ...(isVector ? [] : [other])),
  };
  return g.node('MatMul', onLeft ? [x, y] : [y, x], result);
}

export function gemm(g, x) {
  needs(isFloat(x) && x.dims.length === 2);
  const [transA, transB] = [g.flag(), g.flag()];
  const [rows, depth] = transA ? x.dims.toReversed() : x.dims;
  const dims = [rows, g.size()];
  const w = g.weights(transB ? [dims[1], depth] : [depth, dims[1]], x.type, weightScale(x, depth));
  const c = g.chance(0.7) ? g.partnerOf({ type: x.type, dims }) : undefined;
  const attributes = { transA, transB, alpha: g.pick([1, 0.5]), beta: g.pick([1, -0.5]) };
  return g.node('Gemm', [x, w, c], { dims, ...INEXACT, scale: 3 + (c?.scale ?? 0) }, attributes);
}

export function matMulInteger(g, x) {
  needs(/int8/.test(x.type) && x.dims.length >= 2);
  const columns = g.size();
  const w = g.weights([x.dims.at(-1), columns], 'int8', 127);
  const result = { type: 'int32', dims: x.dims.with(-1, columns), scale: 1e6 };
  return g.node('MatMulInteger', [x, w, g.scalar(g.between(0, 127), x.type), g.scalar(-5, 'int8')], result);
}

export function einsum(g, x) {
  needs(x.type === 'float32' && x.dims.length >= 1 && x.dims.length <= 4);
  const sizes = new Map(x.dims.map((size, axis) => ['abcd'[axis], size]));
  const left = [...sizes.keys()];
  const right = g.shuffled([...left.filter(() => g.chance(0.6)), 'z']);
  sizes.set('z', g.size());
  const summed = g.pick(right);
  const kept = g.shuffled([...sizes.keys()].filter((letter) => letter !== summed));
  const dimsOf = (letters) => letters.map((letter) => sizes.get(letter));
  const w = g.weights(dimsOf(right), x.type, weightScale(x, sizes.get(summed)));
  const equation = `${left.join('')},${right.join('')}->${kept.join('')}`;
  return g.node('Einsum', [x, w], { dims: dimsOf(kept), ...productOf(x, w) }, { equation });
}

/** True where a key comes no later than its query. */
function causalMask(g, scores) {
  const [queries, keys] = [2, 1].map((back) => positionsAlong(g, scores, scores.dims.length - back));
  const column = g.node('Unsqueeze', [queries, g.integers([1])], { dims: [...queries.dims, 1] });
  return g.node('LessOrEqual', [keys, column], { type: 'bool', dims: scores.dims.slice(-2) });
}

export function attention(g, q) {
  needs(q.type === 'float32' && q.dims.length >= 2);
  const [batch, depth, keys] = [q.dims.slice(0, -2), q.dims.at(-1), g.size()];
  const k = g.input([...batch, depth, keys], q.type, weightScale(q, depth));
  return attend(g, q, k, g.input([...batch, keys, g.size()]));
}

/** `k` has its keys along the last axis. */
export function attend(g, q, k, v) {
  let scores = g.node('MatMul', [q, k], { dims: q.dims.with(-1, k.dims.at(-1)), ...INEXACT });
  if (g.chance(0.5)) scores = g.node('Mul', [scores, g.scalar(0.5)]);
  if (g.chance(0.5)) scores = g.node('Add', [scores, g.partnerOf(scores)]);
  if (g.chance(0.5)) {
    const mask = g.chance(0.5) ? causalMask(g, scores) : g.partnerOf(scores, 'bool');
    scores = g.node('Where', [mask, scores, g.scalar(-1e9)], scores);
  }
  const weights = g.node('Softmax', [scores], {}, { axis: -1 });
  return withEpilogue(g, g.node('MatMul', [weights, v], { dims: q.dims.with(-1, v.dims.at(-1)), scale: 1 }));
}

export function recurrent(g, x) {
  needs(x.type === 'float32' && x.dims.length === 3 && isStatic(x.dims[2]) && !isEverEmpty(x) && most(x.dims[0]) < 20);
  const [op, gates] = g.pick(Object.entries({ LSTM: 4, GRU: 3, RNN: 1 }));
  const direction = g.pick(['forward', 'reverse', 'bidirectional']);
  const ways = direction === 'bidirectional' ? 2 : 1;
  const units = g.large && g.chance(0.5) ? 64 : g.staticSize();
  const [steps, batch, depth] = x.dims;
  const state = { dims: [ways, batch, units], ...INEXACT, scale: 2 };
  const optional = (dims) => (g.chance(0.6) ? g.weights(dims) : undefined);
  const w = g.weights([ways, gates * units, depth], x.type, weightScale(x, depth));
  const r = g.weights([ways, gates * units, units], x.type, units > 32 ? 1 / 8 : 1 / 4);
  const lengths = g.chance(0.3) ? g.input([batch], 'int32', 20, (run) => g.between(1, inRun(steps, run))) : undefined;
  const operands = [x, w, r, optional([ways, 2 * gates * units]), lengths, optional(state.dims)];
  if (op === 'LSTM') operands.push(optional(state.dims), optional([ways, 3 * units]));
  const attributes = { hidden_size: units, direction, ...(op === 'GRU' && { linear_before_reset: g.flag() }) };
  const results = [{ ...state, dims: [steps, ...state.dims] }, state, ...(op === 'LSTM' ? [state] : [])];
  return g.nodeWithResults(op, operands, attributes, results);
}
