// Small valid graphs from a seed: rules are applied to earlier values, mostly to the latest.

import { Draft, isFloat, isQuantised, Unsuitable } from './draft.js';
import * as control from './rules/control.js';
import * as elementwise from './rules/elementwise.js';
import * as movement from './rules/movement.js';
import * as products from './rules/products.js';
import * as quantised from './rules/quantised.js';
import * as reductions from './rules/reductions.js';
import * as states from './rules/states.js';
import * as windows from './rules/windows.js';
import { most, product } from './sizes.js';

const weighted = (module, weights) => Object.entries(weights).flatMap(([name, n]) => Array(n).fill(module[name]));

// biome-ignore format: a family at a time
const RULES = [
  weighted(elementwise, { activation: 4, sign: 1, withLimitedDomain: 2, step: 2, arithmetic: 8, variadic: 1, division: 2 }),
  weighted(elementwise, { bitwise: 3, logic: 2, where: 2, cast: 3, quantize: 1, repetition: 2 }),
  weighted(movement, { transpose: 7, reshape: 6, unitAxes: 2, slice: 4, pad: 3, concat: 5, split: 2, repeat: 2 }),
  weighted(movement, { gather: 3, scatter: 1, blocks: 4, triangle: 1, resize: 4, fromShape: 1 }),
  weighted(movement, { reverseSequence: 1, oneHot: 3, gridSample: 2 }),
  weighted(windows, { conv: 16, residualBlock: 8, convInteger: 3, convTranspose: 4, pool: 8, globalPool: 2, batchNormalization: 1 }),
  weighted(windows, { expansion: 3 }),
  weighted(products, { linear: 4, siblings: 1, batchedProduct: 3, gemm: 4, matMulInteger: 6, einsum: 1, attention: 2, recurrent: 5 }),
  weighted(reductions, { reduce: 5, selection: 3, runningSum: 1, softmax: 2, normalization: 2, spelledOutNormalization: 1 }),
  weighted(reductions, { localResponse: 1 }),
  weighted(control, { branch: 2, loop: 2, sizeFromData: 2 }),
  weighted(states, { accumulator: 2, delayLine: 2, cache: 2, cachedAttention: 4 }),
].flat();

const HEAVY_RULES = [
  windows.conv,
  windows.conv,
  windows.residualBlock,
  windows.expansion,
  products.linear,
  products.attention,
  products.recurrent,
];

// biome-ignore format: one family
const QUANTISED_RULES = weighted(quantised, { qdqLayer: 7, qlinearLayer: 3, integerLayer: 3, dynamicLayer: 2, qdqPool: 1, qdqConcat: 1 });

function rulesFor(g, seed) {
  if (isQuantised(seed) && g.chance(0.92)) return QUANTISED_RULES;
  return g.large && g.chance(0.7) ? HEAVY_RULES : RULES;
}

function firstInput(g, seed) {
  const others = ['int32', 'int64', 'uint8', 'int8', 'bool', g.portable ? 'float32' : 'float64'];
  const type = g.chance(0.82) ? 'float32' : g.pick(others);
  for (;;) {
    const dims = g.list(g.pick([0, 1, 2, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 4, 5]), () => g.size());
    if (dims.length >= 3 && g.chance(0.8)) dims.splice(0, 2, g.chance(0.5) ? 1 : dims[0], g.staticSize());
    if (most(product(dims)) > g.mostElements / 3) continue;
    if (isQuantised(seed)) return quantised.byteInput(g, dims);
    return g.input(dims, type, type === 'uint8' ? 255 : undefined);
  }
}

/** Returns `{ graph, states, feeds }`, with one set of feeds for each run. */
export function generate(seed) {
  const g = new Draft(seed);
  g.values.push(firstInput(g, seed));
  const results = [];
  const read = new Set();
  for (let left = g.between(2, 7); left > 0; ) {
    const x = g.chance(0.7) ? g.values.at(-1) : g.pick(g.values);
    try {
      const made = [g.pick(rulesFor(g, seed))(g, g.tamed(x))].flat();
      results.push(...made);
      g.values.push(...made.filter((value) => value.dims));
      read.add(x);
      left -= 1;
    } catch (error) {
      if (!(error instanceof Unsuitable)) throw error;
    }
  }
  const outputs = [g.values[0], ...results].filter((value) => !read.has(value) || g.chance(0.12));
  // The same value under a second name, under the same name again, or in half precision.
  const extra = g.pick(g.values);
  if (g.chance(0.15) || outputs.length === 0) outputs.push(g.node('Identity', [extra]), g.node('Identity', [extra]));
  if (g.chance(0.05)) outputs.push(g.pick(outputs));
  if (g.chance(0.05) && isFloat(extra)) outputs.push(elementwise.castTo(g, extra, 'float16'));
  const graph = { opset: 21, inputs: g.inputs, constants: g.constants, nodes: g.nodes };
  const names = [...outputs.map(({ name }) => name), ...g.states.map(({ output }) => output)];
  return { graph: { ...graph, outputs: names }, states: g.states, feeds: g.feeds };
}
