// Quantised layers, with values at the extremes of their ranges. Every scale is a power of two and every float sum stays
// within 24 bits, so results are exact, ties included.

import { needs } from '../draft.js';
import { isStatic, most, product } from '../sizes.js';
import { groupsOf, needsImage, windowOver } from './windows.js';

const RANGE = { uint8: [0, 255], int8: [-128, 127] };
const MOST_EXACT_TERMS = 250;
const STEP = 1 / 64;

/** Returns a source of one tensor's values: all the lowest, all the highest, both, or any. */
function extremes(g, [low, high]) {
  const either = () => g.pick([low, high]);
  return g.pick([() => low, () => high, either, either, () => g.between(low, high), () => g.between(low, high)]);
}

export function byteInput(g, dims, type = g.pick(['uint8', 'uint8', 'int8'])) {
  return g.input(dims, type, 255, extremes(g, RANGE[type]));
}

function zeroPoint(g, type, dims = []) {
  const [low, high] = RANGE[type];
  return g.constant(dims, type, 255, () => g.pick([low, high, (low + high + 1) / 2, g.between(low, high)]));
}

const needsBytes = (x) => needs(x.type in RANGE);

/** Symmetric in 8 bits or in 7, as after `reduce_range`, or with zero points. */
function weightsOf(g, dims, channels, { perChannel = g.chance(0.6), zerosPerChannel = perChannel } = {}) {
  needs(dims.every(isStatic) && product(dims) > 0);
  const symmetric = g.chance(0.65);
  const type = symmetric ? 'int8' : g.pick(['uint8', 'int8']);
  const zeroDims = zerosPerChannel ? [channels] : [];
  return {
    levels: g.constant(dims, type, 255, extremes(g, symmetric && g.chance(0.4) ? [-64, 64] : RANGE[type])),
    scale: g.constant(perChannel ? [channels] : [], 'float32', 1, () => g.pick([1, 2]) / 256),
    zero: symmetric ? g.constant(zeroDims, type, 1, () => 0) : zeroPoint(g, type, zeroDims),
  };
}

const real = (g, x) => g.node('DequantizeLinear', [x, g.scalar(STEP), zeroPoint(g, x.type)], { type: 'float32' });
const bytesLike = (type) => ({ type, bits: 0, scale: 255 });
/** Mostly large enough that not everything saturates. */
const outputStep = (g, terms) => g.scalar(2 ** (Math.ceil(Math.log2(terms) / 2) + g.between(-7, -3)));

function quantised(g, y, step, type = g.pick(['uint8', 'uint8', 'int8'])) {
  return g.node('QuantizeLinear', [y, step, zeroPoint(g, type)], bytesLike(type));
}

/** A convolution of `x`, or a product: its weights' dims, their channel axis, and its result. */
function layerOn(g, x) {
  needsBytes(x);
  needs(x.dims.length >= 2);
  if (x.dims.length < 3 || g.chance(0.25)) {
    const [terms, channels] = [x.dims.at(-1), g.staticSize()];
    return { op: 'MatMul', weights: [terms, channels], axis: 1, channels, terms, dims: x.dims.with(-1, channels) };
  }
  needsImage(x);
  const { attributes, places } = windowOver(g, x);
  const { group, filters, depth } = groupsOf(g, x);
  return {
    op: 'Conv',
    weights: [filters, depth, ...attributes.kernel_shape],
    axis: 0,
    channels: filters,
    terms: depth * product(attributes.kernel_shape),
    dims: [x.dims[0], filters, ...places],
    attributes: { ...attributes, group },
  };
}

/** As quantize_static writes it, with a bias, a residual and an activation. */
export function qdqLayer(g, x) {
  const { op, weights, axis, channels, terms, dims, attributes } = layerOn(g, x);
  needs(most(terms) <= MOST_EXACT_TERMS);
  const { levels, scale, zero } = weightsOf(g, weights, channels);
  const w = g.node('DequantizeLinear', [levels, scale, zero], { type: 'float32' }, { axis });
  const steps = op === 'Conv' && g.chance(0.7) ? g.constant([channels], 'int32', 5000) : undefined;
  const bias = steps && g.node('DequantizeLinear', [steps, g.scalar(STEP / 256)], { type: 'float32' });
  let y = g.node(op, [real(g, x), w, bias], { dims }, attributes);
  if (g.chance(0.3)) {
    if (g.chance(0.7)) y = real(g, quantised(g, y, outputStep(g, terms)));
    y = g.node('Add', [y, real(g, byteInput(g, dims))]);
  }
  if (g.chance(0.4)) y = g.node('Relu', [y]);
  return quantised(g, y, outputStep(g, terms));
}

export function qlinearLayer(g, x) {
  const { op, weights, channels, terms, dims, attributes } = layerOn(g, x);
  needs(most(terms) <= MOST_EXACT_TERMS);
  const { levels, scale, zero } = weightsOf(g, weights, channels);
  const bias = op === 'Conv' && g.chance(0.7) ? g.constant([channels], 'int32', 5000) : undefined;
  const operands = [x, g.scalar(STEP), zeroPoint(g, x.type), levels, scale, zero, outputStep(g, terms)];
  return g.node(`QLinear${op}`, [...operands, zeroPoint(g, x.type), bias], { dims }, attributes);
}

export function integerLayer(g, x) {
  const { op, weights, channels, dims, attributes } = layerOn(g, x);
  const { levels, zero } = weightsOf(g, weights, channels, { zerosPerChannel: op === 'MatMul' && g.chance(0.5) });
  const result = { type: 'int32', dims, scale: 1e7 };
  return g.node(`${op}Integer`, [x, levels, zeroPoint(g, x.type), zero], result, attributes);
}

/** As quantize_dynamic writes it. The scale is found by a division, which GPUs round in their own way. */
export function dynamicLayer(g, x) {
  needs(!g.portable);
  const { op, weights, channels, dims, attributes } = layerOn(g, x);
  const results = [bytesLike('uint8'), { dims: [] }, { ...bytesLike('uint8'), dims: [] }];
  const [steps, , zeroOfSteps] = g.nodeWithResults('DynamicQuantizeLinear', [real(g, x)], undefined, results);
  const { levels, zero } = weightsOf(g, weights, channels, { zerosPerChannel: false });
  return g.node(`${op}Integer`, [steps, levels, zeroOfSteps, zero], { type: 'int32', dims, scale: 1e7 }, attributes);
}

export function qdqPool(g, x) {
  needsBytes(x);
  needsImage(x);
  const { attributes, places } = windowOver(g, x, { pooling: true });
  const y = g.node('MaxPool', [real(g, x)], { dims: [...x.dims.slice(0, 2), ...places] }, attributes);
  return quantised(g, y, g.scalar(STEP * g.pick([1, 2])));
}

export function qdqConcat(g, x) {
  needsBytes(x);
  needs(x.dims.length >= 2 && isStatic(x.dims[1]));
  const other = byteInput(g, x.dims.with(1, g.staticSize()));
  const dims = x.dims.with(1, x.dims[1] + other.dims[1]);
  return quantised(g, g.node('Concat', [real(g, x), real(g, other)], { dims }, { axis: 1 }), g.scalar(2 * STEP));
}
