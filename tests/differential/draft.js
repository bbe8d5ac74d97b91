// A graph while it is being generated, and the seeded choices that shape it.
//
// Any rounding must stay within the usual tolerance, so a value is `{ name, type, dims, scale, bits }`:
//
//   scale  is about its largest magnitude. It is kept small, which keeps absolute errors small.
//   bits   says that every element is a multiple of 2^-bits, and so comes out the same however a back end sums.
//          It is Infinity for the rest. Only exact values go into Floor, ArgMax, Less and their like.

import { sizeOf, tensor } from '../support/tensors.js';
import { dimsInRun, inRun, isStatic, most, perRun, product, same } from './sizes.js';

const SIZES = [1, 1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 9, 12, 13, 17];
const LARGE_SIZES = [1, 3, 8, 12, 16, 16, 20, 24, 29, 32, 35, 48, 67];
const MOST_EXACT_BITS = 13;
const DATA_BITS = 3;

/** Whether a seed's graph keeps to what GPUs have: no wide types. */
export const isPortable = (seed) => seed % 2 === 0;
/** Whether a seed's graph is mostly a quantised network. */
export const isQuantised = (seed) => seed % 8 >= 6;
export const isFloat = (value) => value.type.startsWith('float');
export const isExact = (value) => value.bits <= MOST_EXACT_BITS;
export const INEXACT = { bits: Infinity };

/** A rule gives up where it doesn't apply. What it has added by then is dead code, which is worth testing too. */
export class Unsuitable extends Error {}
export function needs(condition) {
  if (!condition) throw new Unsuitable();
}

export class Draft {
  inputs = [];
  constants = [];
  nodes = [];
  /** `{ input, output }`, by name. */
  states = [];
  feeds = perRun(() => ({}));
  /** The values that rules may read, oldest first. */
  values = [];
  #state;
  #names = 0;

  constructor(seed) {
    this.#state = Math.imul(seed, 0x9e3779b1);
    this.portable = isPortable(seed);
    /** Large enough for the kernels that small layers don't get, and for threads. */
    this.large = seed % 32 < 2 || seed % 32 >= 30;
    this.mostElements = this.large ? 40000 : 6000;
    this.dynamic = this.chance(0.4);
    this.hasEmpty = this.chance(0.12);
  }

  random() {
    this.#state = (this.#state + 0x6d2b79f5) | 0;
    let mixed = Math.imul(this.#state ^ (this.#state >>> 16), 0x85ebca6b);
    mixed = Math.imul(mixed ^ (mixed >>> 13), 0xc2b2ae35);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  }

  chance = (probability) => this.random() < probability;
  flag = (probability = 0.5) => Number(this.chance(probability));
  /** Both ends included. */
  between = (low, high) => low + Math.floor(this.random() * (high - low + 1));
  list = (length, make) => Array.from({ length }, (_, k) => make(k));

  pick(choices) {
    needs(choices.length > 0);
    return choices[this.between(0, choices.length - 1)];
  }

  shuffled(items) {
    const keyed = items.map((item) => [this.random(), item]);
    return keyed.sort(([a], [b]) => a - b).map(([, item]) => item);
  }

  /** An axis, half of the time counted from the end. */
  spelt = (axis, rank) => (this.chance(0.5) ? axis : axis - rank);
  staticSize = () => this.pick(this.large ? LARGE_SIZES : SIZES);

  size() {
    const one = () => (this.hasEmpty && this.chance(0.2) ? 0 : this.staticSize());
    return this.dynamic && this.chance(0.45) ? perRun(one) : one();
  }

  name = () => `v${this.#names++}`;

  #elements(dims, type, scale, element) {
    const usual = () => {
      if (type === 'bool') return this.flag();
      if (type.startsWith('float')) return (this.between(-8, 8) / 8) * scale;
      return this.between(type.startsWith('u') ? 0 : -scale, scale);
    };
    return tensor(dims, this.list(sizeOf(dims), element ?? usual), type);
  }

  #leaf(dims, type, scale) {
    needs(most(product(dims)) <= this.mostElements);
    const bits = type.startsWith('float') ? Math.max(DATA_BITS - Math.log2(scale), 0) : 0;
    return { name: this.name(), type, dims, scale, bits };
  }

  /** For floats, `scale` is a power of two. `element(run)` replaces the usual random values. */
  input(dims, type = 'float32', scale = type.startsWith('float') ? 1 : 5, element = undefined) {
    const value = this.#leaf(dims, type, scale);
    // A size without a name has to be checked against the others at run time.
    const declared = (size) => (this.chance(0.25) ? null : `n${size.join('_')}`);
    this.inputs.push({ name: value.name, type, dims: dims.map((size) => (isStatic(size) ? size : declared(size))) });
    this.feeds.forEach((feeds, run) => {
      feeds[value.name] = this.#elements(dimsInRun(dims, run), type, scale, element && (() => element(run)));
    });
    return value;
  }

  constant(dims, type = 'float32', scale = type.startsWith('float') ? 1 : 5, element = undefined) {
    needs(dims.every(isStatic));
    const value = this.#leaf(dims, type, scale);
    this.constants.push({ name: value.name, ...this.#elements(dims, type, scale, element) });
    return value;
  }

  /** Mostly a constant, where the dims allow one. */
  weights(dims, type, scale) {
    return dims.every(isStatic) && this.chance(0.85) ? this.constant(dims, type, scale) : this.input(dims, type, scale);
  }

  scalar = (number, type = 'float32') => this.constant([], type, 1, () => number);
  integers = (numbers) => this.constant([numbers.length], 'int64', 1, (k) => numbers[k]);

  /** An earlier value of this type and these dims, or else a new one. */
  valueLike({ type, dims }) {
    const fits = (value) =>
      value.type === type && value.dims.length === dims.length && value.dims.every((size, k) => same(size, dims[k]));
    const earlier = this.values.filter(fits);
    if (earlier.length > 0 && this.chance(0.7)) return this.pick(earlier);
    return this.chance(0.5) ? this.weights(dims, type) : this.input(dims, type);
  }

  /** A value that broadcasts to `x`: like a residual, a bias, or with sizes that are 1 only in some runs. */
  partnerOf(x, type = x.type) {
    if (this.chance(0.45)) return this.valueLike({ type, dims: x.dims });
    const kept = this.between(-1, x.dims.length - 1);
    const likeBias = this.chance(0.6);
    const dims = x.dims.map((size, axis) => {
      if (likeBias ? axis !== kept : this.chance(0.4)) return 1;
      return !isStatic(size) && this.chance(0.3) ? perRun((run) => (this.chance(0.4) ? 1 : inRun(size, run))) : size;
    });
    const dropped = this.between(0, dims.length);
    return this.weights(dims.slice(0, dropped).every((size) => size === 1) ? dims.slice(dropped) : dims, type);
  }

  /** Adds a node with several results, each like its first operand except for what `results` say. */
  nodeWithResults(op, operands, attributes, results) {
    const values = results.map((result) => ({ ...operands[0], ...result, name: this.name() }));
    needs(values.every(({ dims }) => !dims || (dims.length <= 6 && most(product(dims)) <= this.mostElements)));
    const names = (list) => list.map((value) => value?.name ?? '');
    const given = operands.slice(0, operands.findLastIndex(Boolean) + 1);
    this.nodes.push({ op, inputs: names(given), outputs: names(values), attributes });
    return values;
  }

  node = (op, operands, result = {}, attributes = undefined) =>
    this.nodeWithResults(op, operands, attributes, [result])[0];

  /** Scales a large value down. */
  tamed(x) {
    if (!isFloat(x)) return x.scale > 300 ? this.node('Mod', [x, this.scalar(7, x.type)], { scale: 7 }) : x;
    if (x.scale <= 4) return x;
    const shift = Math.ceil(Math.log2(x.scale)) - 1;
    return this.node('Mul', [x, this.scalar(2 ** -shift, x.type)], { scale: 2, bits: x.bits + shift });
  }

  /** `build` returns the outputs of a graph with these inputs, which reads the outer values by name. */
  subgraph(inputs, build) {
    const outer = this.nodes;
    this.nodes = [];
    try {
      const outputs = build().map((value) => this.node('Identity', [value]));
      const declared = ({ name, type, dims }) => ({ name, type, dims: dims.map((n) => (isStatic(n) ? n : null)) });
      return { inputs: inputs.map(declared), nodes: this.nodes, outputs: outputs.map(({ name }) => name) };
    } finally {
      this.nodes = outer;
    }
  }
}
