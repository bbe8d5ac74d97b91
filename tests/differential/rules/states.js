// What a model keeps from run to run: sums, delay lines, and the caches of attention.

import { needs } from '../draft.js';
import { axesOf, inRun, isStatic, perRun } from '../sizes.js';
import { concatOf } from './movement.js';
import { attend, weightScale } from './products.js';

/** The oracle replaces the zeros of later runs with what the run before has left. */
const stateLike = (g, x, dims) => ({ ...x, name: g.input(dims, x.type, 1, () => 0).name, dims });

const keep = (g, past, present) => g.states.push({ input: past.name, output: g.node('Identity', [present]).name });

/** An output without elements would leave its state as it was, so only the axis that grows may be open or empty. */
function needsFixedSizes(x, growing) {
  needs(x.dims.every((size, axis) => axis === growing || (isStatic(size) && size > 0)));
}

export function accumulator(g, x) {
  needsFixedSizes(x);
  const past = stateLike(g, x, x.dims);
  const sum = g.node(x.type === 'bool' ? 'Xor' : 'Add', g.shuffled([past, x]), { scale: 3 * x.scale });
  keep(g, past, g.pick([sum, sum, x]));
  return sum;
}

export function delayLine(g, x) {
  const axis = g.pick(axesOf(x));
  needsFixedSizes(x, axis);
  const delay = g.between(1, 5);
  const past = stateLike(g, x, x.dims.with(axis, delay));
  const whole = concatOf(g, [past, x], axis);
  const range = [-delay, 2 ** 31 - 1, axis].map((number) => g.integers([number]));
  keep(g, past, g.node('Slice', [whole, ...range], past));
  return whole;
}

export function cache(g, x, axis = g.pick(axesOf(x))) {
  needsFixedSizes(x, axis);
  const before = (run) => (run === 0 ? 0 : before(run - 1) + inRun(x.dims[axis], run - 1));
  const past = stateLike(g, x, x.dims.with(axis, perRun(before)));
  const present = concatOf(g, [past, x], axis);
  keep(g, past, present);
  return present;
}

/** `x` holds the new keys. */
export function cachedAttention(g, x) {
  needs(x.type === 'float32' && x.dims.length >= 2);
  const axis = x.dims.length - 2;
  const keys = cache(g, x, axis);
  const values = cache(g, g.input(x.dims.with(-1, g.staticSize())), axis);
  const perm = axesOf(x)
    .with(-2, axis + 1)
    .with(-1, axis);
  const turned = g.node('Transpose', [keys], { dims: perm.map((from) => keys.dims[from]) }, { perm });
  return attend(g, g.input(x.dims, x.type, weightScale(x, x.dims.at(-1))), turned, values);
}
