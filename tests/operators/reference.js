// The core operators as plain loops, written from their definitions. They take and give float32 tensors.

import { sizeOf, tensor } from '../support/tensors.js';

/** Every index into `dims`, in row-major order. */
function* indices(dims, outer = []) {
  if (outer.length === dims.length) return yield outer;
  for (let k = 0; k < dims[outer.length]; ++k) yield* indices(dims, [...outer, k]);
}

const position = (dims, index) => index.reduce((sum, k, axis) => sum * dims[axis] + k, 0);
export const at = (x, index) => x.data[position(x.dims, index)];
export const sum = (dims, term) => indices(dims).reduce((total, index) => total + term(index), 0);

export const tabulate = (dims, element, type) => tensor(dims, Array.from(indices(dims), element), type);

/** A window sliding over `size`. `read(place, tap)` is the index that a tap reads, or undefined in the padding. */
function slide(size, { kernel_shape: kernel, strides, dilations, pads, ceil_mode: ceil }) {
  const axes = size.map((length, k) => ({
    length,
    stride: strides?.[k] ?? 1,
    dilation: dilations?.[k] ?? 1,
    before: pads?.[k] ?? 0,
    after: pads?.[size.length + k] ?? 0,
  }));
  const places = axes.map(({ length, stride, dilation, before, after }, k) => {
    const steps = (length + before + after - (kernel[k] - 1) * dilation - 1) / stride;
    return 1 + (ceil && Math.ceil(steps) * stride < length + before ? Math.ceil(steps) : Math.floor(steps));
  });
  const read = (place, tap) => {
    const index = axes.map(({ stride, dilation, before }, k) => place[k] * stride + tap[k] * dilation - before);
    return index.every((value, k) => value >= 0 && value < size[k]) ? index : undefined;
  };
  return { kernel, places, read };
}

export function conv(x, w, bias, attributes) {
  const [filters, depth, ...kernel] = w.dims;
  const size = x.dims.slice(2);
  const area = sizeOf(size);
  const { places, read } = slide(size, { ...attributes, kernel_shape: kernel });
  const taps = [...indices(kernel)];
  const pixelOf = (index) => index && position(size, index);
  const pixelsAt = Array.from(indices(places), (place) => taps.map((tap) => pixelOf(read(place, tap))));
  return tabulate([x.dims[0], filters, ...places], ([n, m, ...place]) => {
    const first = Math.floor(m / (filters / (attributes.group ?? 1))) * depth;
    let total = bias?.data[m] ?? 0;
    pixelsAt[position(places, place)].forEach((pixel, tap) => {
      for (let c = 0; pixel !== undefined && c < depth; ++c) {
        total += x.data[(n * x.dims[1] + first + c) * area + pixel] * w.data[(m * depth + c) * taps.length + tap];
      }
    });
    return total;
  });
}

export function im2col(x, attributes) {
  const [batch, channels, ...size] = x.dims;
  const { kernel, places, read } = slide(size, attributes);
  const columns = tabulate([batch, channels, ...kernel, ...places], ([n, c, ...rest]) => {
    const index = read(rest.slice(size.length), rest.slice(0, size.length));
    return index ? at(x, [n, c, ...index]) : 0;
  });
  return { ...columns, dims: [batch, channels * sizeOf(kernel), sizeOf(places)] };
}

export function col2im(columns, size, attributes) {
  const { kernel, places, read } = slide(size, attributes);
  const outer = [columns.dims[0], columns.dims[1] / sizeOf(kernel)];
  const image = tabulate([...outer, ...size], () => 0);
  indices([...outer, ...kernel, ...places]).forEach(([n, c, ...rest], k) => {
    const index = read(rest.slice(size.length), rest.slice(0, size.length));
    if (index) image.data[position(image.dims, [n, c, ...index])] += columns.data[k];
  });
  return image;
}

/** Gives the maxima and their positions in all of `x`. Of equal elements the first counts. */
export function maxPool(x, attributes) {
  const { kernel, places, read } = slide(x.dims.slice(2), attributes);
  const dims = [...x.dims.slice(0, 2), ...places];
  const winner = ([n, c, ...place]) =>
    indices(kernel)
      .map((tap) => read(place, tap))
      .filter(Boolean)
      .map((index) => position(x.dims, [n, c, ...index]))
      .reduce((best, k) => (x.data[k] > x.data[best] ? k : best));
  return [tabulate(dims, (index) => x.data[winner(index)]), tabulate(dims, winner, 'int64')];
}

export function linear(x, w, bias) {
  const [depth, width] = w.dims;
  const element = ([n, m]) => sum([depth], ([k]) => x.data[n * depth + k] * at(w, [k, m])) + (bias?.data[m] ?? 0);
  return tabulate([x.dims[0], width], element);
}

export function tensordot(a, b, axesA, axesB) {
  const free = (x, summed) => x.dims.map((_, axis) => axis).filter((axis) => !summed.includes(axis));
  const sizes = (x, axes) => axes.map((axis) => x.dims[axis]);
  const [freeA, freeB] = [free(a, axesA), free(b, axesB)];
  const pick = (x, axes, values) =>
    at(
      x,
      x.dims.map((_, axis) => values[axes.indexOf(axis)]),
    );
  return tabulate([...sizes(a, freeA), ...sizes(b, freeB)], (index) =>
    sum(sizes(a, axesA), (inner) => {
      const left = pick(a, [...freeA, ...axesA], [...index.slice(0, freeA.length), ...inner]);
      return left * pick(b, [...freeB, ...axesB], [...index.slice(freeA.length), ...inner]);
    }),
  );
}

export function normalize(x, { axis = -1, epsilon = 1e-12 }) {
  const length = (index) => Math.sqrt(sum([x.dims.at(axis)], ([k]) => at(x, index.with(axis, k)) ** 2));
  return tabulate(x.dims, (index) => at(x, index) / (length(index) + epsilon));
}

export function spaceToDepth(x, block) {
  const [batch, channels, height, width] = x.dims;
  const moved = tabulate([batch, block, block, channels, height / block, width / block], ([n, i, j, c, h, w]) =>
    at(x, [n, c, h * block + i, w * block + j]),
  );
  return { ...moved, dims: [batch, block * block * channels, height / block, width / block] };
}

export function concat(parts, axis) {
  const slices = parts.flatMap((part) => Array.from({ length: part.dims.at(axis) }, (_, k) => [part, k]));
  const element = (index) => {
    const [part, k] = slices[index.at(axis)];
    return at(part, index.with(axis, k));
  };
  return tabulate(parts[0].dims.with(axis, slices.length), element, parts[0].type);
}

export const sigmoid = (x) => 1 / (1 + Math.exp(-x));
export const hardSigmoid = (x) => Math.min(1, Math.max(0, 0.2 * x + 0.5));

/** ONNX's LSTM, whose gates are in the order input, output, forget, cell. `b`, `h0` and `c0` are optional. */
export function lstm({ x, w, r, b, h0, c0 }, direction, gate) {
  const [steps, batch, depth] = x.dims;
  const [directions, , hidden] = r.dims;
  const zeros = (dims) => tabulate(dims, () => 0);
  const [h, c] = [h0, c0].map((state) => structuredClone(state) ?? zeros([directions, batch, hidden]));
  const y = zeros([steps, directions, batch, hidden]);
  for (const [d, n, step] of indices([directions, batch, steps])) {
    const t = direction === 'reverse' || d === 1 ? steps - 1 - step : step;
    const sums = tabulate([4, hidden], ([g, unit]) => {
      const row = g * hidden + unit;
      const fromInput = sum([depth], ([k]) => at(x, [t, n, k]) * at(w, [d, row, k]));
      const fromState = sum([hidden], ([k]) => at(h, [d, n, k]) * at(r, [d, row, k]));
      return fromInput + fromState + (b ? at(b, [d, row]) + at(b, [d, 4 * hidden + row]) : 0);
    });
    for (let unit = 0; unit < hidden; ++unit) {
      const [input, output, forget, cell] = [0, 1, 2, 3].map((g) => at(sums, [g, unit]));
      const k = position(h.dims, [d, n, unit]);
      c.data[k] = gate(forget) * c.data[k] + gate(input) * Math.tanh(cell);
      h.data[k] = gate(output) * Math.tanh(c.data[k]);
      y.data[position(y.dims, [t, d, n, unit])] = h.data[k];
    }
  }
  return { y, h, c };
}

/** The intersection over union of two boxes, each given by its lower and then its upper corner. */
export function overlap(a, b) {
  const side = (k) => Math.max(0, Math.min(a[k + 2], b[k + 2]) - Math.max(a[k], b[k]));
  const area = (box) => (box[2] - box[0]) * (box[3] - box[1]);
  return (side(0) * side(1)) / (area(a) + area(b) - side(0) * side(1));
}
