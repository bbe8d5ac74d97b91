// Convolutions and pooling.

import { INEXACT, isExact, isFloat, needs } from '../draft.js';
import { isEverEmpty, isStatic, least, lifted, most, product } from '../sizes.js';
import { activation, withEpilogue } from './elementwise.js';
import { concatOf, pad } from './movement.js';
import { productOf, weightScale } from './products.js';

export function needsImage(x) {
  needs(x.dims.length >= 3 && x.dims.length <= 5 && x.dims.slice(2).every((size) => least(size) > 0));
}

/** A window's attributes, and the sizes of its result. Pooling's windows never lie wholly in the padding. */
export function windowOver(g, x, { pooling = false, same = false } = {}) {
  const plain = same || g.chance(0.4);
  const roundsUp = pooling && !plain && g.chance(0.3);
  const axes = x.dims.slice(2).map((size) => {
    const kernel = g.pick(plain ? [1, 3, 3, 5] : [1, 2, 3, 3, 4, 5, 8]);
    const stride = same ? 1 : g.pick(plain ? [1, 1, 2] : [1, 1, 2, 3]);
    const dilation = plain || (pooling && least(size) < 3) ? 1 : g.pick([1, 1, 2, 3]);
    const padding = () => (plain ? kernel >> 1 : g.between(0, pooling ? kernel - 1 : 3));
    const [before, after] = [padding(), padding()];
    const spare = before + after - (kernel - 1) * dilation - 1;
    needs(least(size) + spare >= 0);
    const count = (length) => {
      const last = (roundsUp ? Math.ceil : Math.floor)((length + spare) / stride);
      return roundsUp && last * stride >= length + before ? last : last + 1;
    };
    return { kernel, stride, dilation, before, after, out: lifted(count, size) };
  });
  const of = (key) => axes.map((axis) => axis[key]);
  const attributes = { kernel_shape: of('kernel'), strides: of('stride'), dilations: of('dilation') };
  if (roundsUp) attributes.ceil_mode = 1;
  if (plain && of('stride').every((stride) => stride === 1) && g.chance(0.3)) {
    return { attributes: { ...attributes, dilations: undefined, auto_pad: 'SAME_UPPER' }, places: of('out') };
  }
  return { attributes: { ...attributes, pads: [...of('before'), ...of('after')] }, places: of('out') };
}

export function groupsOf(g, x, depthwise = false) {
  const channels = x.dims[1];
  needs(isStatic(channels) && channels > 0);
  if (depthwise) return { group: channels, filters: channels, depth: 1 };
  const group = g.pick([1, 1, 1, channels, channels, ...[2, 3].filter((count) => channels % count === 0)]);
  const filters = group * (group === 1 ? g.staticSize() : g.pick(group === channels ? [1, 1, 1, 2] : [1, 2, 3, 5]));
  return { group, filters, depth: channels / group };
}

function convolve(g, x, options) {
  needsImage(x);
  needs(isFloat(x));
  const { attributes, places } = windowOver(g, x, options);
  const { group, filters, depth } = groupsOf(g, x, options?.depthwise);
  const terms = depth * product(attributes.kernel_shape);
  const w = g.weights([filters, depth, ...attributes.kernel_shape], x.type, weightScale(x, terms));
  const bias = g.chance(0.6) ? g.weights([filters], x.type) : undefined;
  const dims = [x.dims[0], filters, ...places];
  // Winograd's transforms round, however exact the terms are.
  const mayRound = group === 1 && depth >= 8 && (g.large || g.dynamic || terms > 200);
  return g.node('Conv', [x, w, bias], { dims, ...productOf(x, w), ...(mayRound && INEXACT) }, { ...attributes, group });
}

export function batchNormalization(g, x) {
  needs(isFloat(x) && x.dims.length >= 2);
  const perChannel = (element) => g.constant([x.dims[1]], x.type, 1, element);
  const operands = [x, perChannel(), perChannel(), perChannel(), perChannel(() => 0.5 + g.random())];
  return g.node('BatchNormalization', operands, { ...INEXACT, scale: x.scale + 1 });
}

export function conv(g, x) {
  let y = convolve(g, g.chance(0.15) ? pad(g, x) : x);
  if (g.chance(0.2)) y = batchNormalization(g, y);
  return g.chance(0.5) ? withEpilogue(g, y) : y;
}

export function residualBlock(g, x) {
  const y = convolve(g, x, { same: true });
  const z = convolve(g, x, { same: true });
  if (y.dims[1] !== x.dims[1]) return concatOf(g, g.shuffled([activation(g, y), z, ...g.list(g.flag(), () => x)]), 1);
  return activation(g, g.node('Add', g.shuffled([x, y]), { scale: x.scale + y.scale, bits: y.bits }));
}

/** A pointwise convolution that widens, and a depthwise one. With an open height, one kernel may do both. */
export function expansion(g, x) {
  needsImage(x);
  needs(isFloat(x) && isStatic(x.dims[1]));
  const filters = g.staticSize() * 3;
  const w = g.constant([filters, x.dims[1], ...x.dims.slice(2).fill(1)], x.type, weightScale(x, x.dims[1]));
  const wide = g.node('Conv', [x, w, g.constant([filters], x.type)], {
    dims: x.dims.with(1, filters),
    ...productOf(x, w),
  });
  return withEpilogue(g, convolve(g, g.tamed(activation(g, wide)), { depthwise: true }));
}

export function convInteger(g, x) {
  needsImage(x);
  needs(x.type === 'uint8' || (x.type === 'float32' && isExact(x)));
  const steps = x.type === 'uint8' ? x : g.node('QuantizeLinear', [x, g.scalar(1 / 64), g.scalar(128, 'uint8')]);
  const { attributes, places } = windowOver(g, x);
  const { group, filters, depth } = groupsOf(g, x);
  const w = g.weights([filters, depth, ...attributes.kernel_shape], 'uint8', 255);
  const zeros = g.list(2, () => g.scalar(g.between(0, 255), 'uint8'));
  const result = { type: 'int32', dims: [x.dims[0], filters, ...places], bits: 0, scale: 1e6 };
  return g.node('ConvInteger', [steps, w, ...zeros], result, { ...attributes, group });
}

export function convTranspose(g, x) {
  needsImage(x);
  needs(isFloat(x));
  const { group, filters, depth } = groupsOf(g, x);
  const perAxis = (make) => g.list(x.dims.length - 2, make);
  const [kernel, strides, dilations] = [4, 3, 2].map((high) => perAxis(() => g.between(1, high)));
  const [before, after] = g.list(2, () => perAxis((axis) => g.between(0, kernel[axis] >> 1)));
  const extra = perAxis((axis) => g.between(0, strides[axis] - 1));
  const places = perAxis((k) => {
    const border = (kernel[k] - 1) * dilations[k] + 1 + extra[k] - before[k] - after[k];
    return lifted((length) => (length - 1) * strides[k] + border, x.dims[k + 2]);
  });
  needs(places.every((size) => least(size) > 0));
  const w = g.weights([x.dims[1], filters / group, ...kernel], x.type, weightScale(x, depth * product(kernel)));
  const bias = g.chance(0.5) ? g.constant([filters], x.type) : undefined;
  const attributes = { strides, dilations, group, pads: [...before, ...after], output_padding: extra };
  return g.node(
    'ConvTranspose',
    [x, w, bias],
    { dims: [x.dims[0], filters, ...places], ...productOf(x, w) },
    attributes,
  );
}

export function pool(g, source) {
  const x = g.chance(0.1) ? pad(g, source) : source;
  needsImage(x);
  const { attributes, places } = windowOver(g, x, { pooling: true });
  const dims = [...x.dims.slice(0, 2), ...places];
  if (x.type === 'uint8') return g.node('MaxPool', [x], { dims }, attributes);
  needs(isFloat(x));
  if (g.chance(0.4)) {
    return g.node('AveragePool', [x], { dims, ...INEXACT }, { ...attributes, count_include_pad: g.flag() });
  }
  const indices = isExact(x) && g.chance(0.3) ? [{ dims, type: 'int64', bits: 0, scale: most(product(x.dims)) }] : [];
  return g.nodeWithResults('MaxPool', [x], attributes, [{ dims }, ...indices]);
}

export function globalPool(g, x) {
  needsImage(x);
  needs(isFloat(x) && !isEverEmpty(x));
  const dims = x.dims.map((size, axis) => (axis < 2 ? size : 1));
  const pooled = g.node(g.pick(['GlobalAveragePool', 'GlobalMaxPool']), [x], { dims, ...INEXACT });
  return g.chance(0.5) ? pooled : g.node('Mul', [x, g.node('Sigmoid', [pooled])], INEXACT);
}
