// Transformers.js holds a few ONNX graphs of one operator, for sampling, spectrograms and pictures. They can't be
// converted ahead of time, since they lie inside the library, so this file computes them.

import { Tensor, type Tensors } from './tensor.ts';

type Floats = Tensor<Float32Array>;
type Operator = (feeds: Record<string, Floats>) => Tensors;

const product = (sizes: readonly number[]): number => sizes.reduce((count, size) => count * size, 1);
const floats = (dims: readonly number[]): Floats => new Tensor('float32', new Float32Array(product(dims)), dims);
const numbers = ({ data }: Tensor): number[] => Array.from(data, Number);

/** Each position of an axis becomes a weighted sum of positions. */
function alongAxis(x: Floats, axis: number, taps: readonly (readonly [position: number, weight: number])[][]): Floats {
  const y = floats(x.dims.with(axis, taps.length));
  const [from, to, inner] = [x.data, y.data, product(x.dims.slice(axis + 1))];
  for (let line = 0; line * inner < to.length; line++) {
    const first = Math.floor(line / taps.length) * x.dims[axis];
    for (const [position, weight] of taps[line % taps.length]) {
      for (let k = 0; k < inner; k++) to[line * inner + k] += weight * from[(first + position) * inner + k];
    }
  }
  return y;
}

const slice: Operator = ({ x, s, e, a, t }) => {
  const [starts, ends, steps] = [s, e, t].map(numbers);
  const cut = (y: Floats, signedAxis: number, k: number): Floats => {
    const axis = (signedAxis + x.dims.length) % x.dims.length;
    const [size, step] = [x.dims[axis], steps[k]];
    const clamped = (index: number, lowest: number): number =>
      Math.min(Math.max(index < 0 ? index + size : index, lowest), step > 0 ? size : size - 1);
    const start = clamped(starts[k], 0);
    const length = Math.max(0, Math.ceil((clamped(ends[k], step > 0 ? 0 : -1) - start) / step));
    return alongAxis(
      y,
      axis,
      Array.from({ length }, (_, i) => [[start + i * step, 1]]),
    );
  };
  return { y: numbers(a).reduce(cut, x) };
};

/** `weightAt` takes a position's distance from the sampled point, and is 0 beyond `reach`. */
function resize(reach: number, weightAt: (distance: number) => number): Operator {
  const scale = (x: Floats, length: number, axis: number): Floats => {
    const size = x.dims[axis];
    const tapsOf = (_: unknown, i: number) => {
      const point = Math.fround(Math.fround((i + 0.5) / Math.fround(length / size)) - 0.5);
      const positions = Array.from({ length: 2 * reach }, (_, k) => Math.floor(point) - reach + 1 + k);
      const taps = positions.map((at) => [Math.min(Math.max(at, 0), size - 1), weightAt(at - point)] as const);
      return taps.filter(([, weight]) => weight !== 0);
    };
    return length === size ? x : alongAxis(x, axis, Array.from({ length }, tapsOf));
  };
  return ({ x, s }) => ({ y: numbers(s).reduce(scale, new Tensor('float32', x.data.slice(), x.dims)) });
}

function cubicWeight(distance: number): number {
  const [d, a] = [Math.abs(distance), -0.75];
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
}

const matMul: Operator = ({ a, b }) => {
  const [depth, columns] = b.dims.slice(-2);
  const hasOwnMatrices = b.dims.length > 2;
  if (
    b.dims.length < 2 ||
    a.dims.at(-1) !== depth ||
    (hasOwnMatrices && `${a.dims.slice(0, -2)}` !== `${b.dims.slice(0, -2)}`)
  ) {
    throw new Error(`netkiln/onnxruntime can't multiply [${a.dims}] by [${b.dims}]`);
  }
  const c = floats(a.dims.with(-1, columns));
  const [left, right, sums] = [a.data, b.data, c.data];
  for (let row = 0; row * columns < sums.length; row++) {
    const matrix = hasOwnMatrices ? Math.floor(row / a.dims[a.dims.length - 2]) : 0;
    for (let k = 0; k < depth; k++) {
      const [factor, from] = [left[row * depth + k], (matrix * depth + k) * columns];
      for (let n = 0; n < columns; n++) sums[row * columns + n] += factor * right[from + n];
    }
  }
  return { c };
};

/** The positions of the largest values, largest first. Ties keep their order. */
function largest(values: Float32Array, count: number): number[] {
  const byValue = (i: number, j: number): number => values[j] - values[i] || i - j;
  let best: number[] = [];
  let bar: number | undefined;
  // A sort now and then raises the bar, so that most of a vocabulary is passed over with one comparison.
  for (let i = 0; i < values.length; i++) {
    if (bar !== undefined && !(values[i] > bar)) continue;
    if (best.push(i) < 2 * count) continue;
    best = best.sort(byValue).slice(0, count);
    bar = values[best[count - 1]];
  }
  return best.sort(byValue).slice(0, count);
}

const topK: Operator = ({ x, k }) => {
  const [[count], length] = [numbers(k), x.dims[x.dims.length - 1]];
  const v = floats(x.dims.with(-1, count));
  const i = new Tensor('int64', new BigInt64Array(v.size), v.dims);
  for (let row = 0; row * count < v.size; row++) {
    const values = x.data.subarray(row * length, (row + 1) * length);
    for (const [rank, position] of largest(values, count).entries()) {
      v.data[row * count + rank] = values[position];
      i.data[row * count + rank] = BigInt(position);
    }
  }
  return { v, i };
};

/** By the bytes that stand for a node's operator and mode in an ONNX file. */
const OPERATORS: Readonly<Record<string, Operator>> = {
  '\x01c"\x06MatMul\x12': matMul,
  '\x01i"\x04TopK\x12': topK,
  '\x01y"\x05Slice\x12': slice,
  'mode"\x07nearest\xa0\x01\x03\x12': resize(1, (distance) => Number(distance >= -0.5 && distance < 0.5)),
  'mode"\x06linear\xa0\x01\x03\x12': resize(1, (distance) => 1 - Math.abs(distance)),
  'mode"\x05cubic\xa0\x01\x03\x12': resize(2, cubicWeight),
};
const LONGEST_GRAPH = 160;

export function operatorSession(file: Uint8Array): { run(feeds: Record<string, Floats>): Promise<Tensors> } {
  const text = file.length > LONGEST_GRAPH ? '' : String.fromCharCode(...file);
  const mark = Object.keys(OPERATORS).find((bytes) => text.includes(bytes));
  if (!mark) {
    const known = 'the converted models of Transformers.js, and its matmul(), topk(), slice() and interpolate_4d()';
    throw new Error(`netkiln/onnxruntime can't run ONNX files. It runs only ${known}`);
  }
  return {
    async run(feeds) {
      const { type } = feeds.x ?? feeds.a;
      if (type !== 'float32') throw new Error(`This operator takes float32, not ${type}`);
      return OPERATORS[mark](feeds);
    },
  };
}
