// Branches, loops, and sizes that depend on data. A result without `dims` can only be an output.

import { INEXACT, isExact, isFloat, needs } from '../draft.js';
import { axesOf, isStatic, lifted, perRun } from '../sizes.js';
import { activation, arithmetic } from './elementwise.js';
import { concatOf } from './movement.js';
import { softmax } from './reductions.js';

function sameShape(g, x) {
  let y = x;
  for (let count = g.between(0, 3); count > 0; --count) y = g.tamed(g.pick([activation, arithmetic, softmax])(g, y));
  return y;
}

export function branch(g, x) {
  needs(x.type === 'float32');
  const [then, otherwise] = g.list(2, () => g.subgraph([], () => [sameShape(g, x)]));
  const attributes = { then_branch: then, else_branch: otherwise };
  return g.node('If', [g.input([], 'bool')], { ...x, ...INEXACT, scale: 4 }, attributes);
}

export function loop(g, x) {
  needs(x.type === 'float32' && x.dims.length > 0);
  const trips = g.chance(0.5) ? g.between(1, 3) : perRun(() => g.between(1, 3));
  const count = isStatic(trips) ? g.scalar(trips, 'int64') : g.input([], 'int64', 3, (run) => trips[run]);
  const grows = g.chance(0.3);
  const dims = grows
    ? x.dims.with(
        0,
        perRun(() => 1),
      )
    : x.dims;
  const [iteration, goOn] = ['int64', 'bool'].map((type) => ({ name: g.name(), type, dims: [] }));
  const carried = { ...x, ...INEXACT, name: g.name(), dims };
  const body = g.subgraph([iteration, goOn, carried], () => {
    const next = grows ? concatOf(g, [carried, sameShape(g, x)], 0) : g.node('Tanh', [sameShape(g, carried)]);
    return [goOn, next, sameShape(g, grows ? x : carried)];
  });
  const final = grows
    ? x.dims.with(
        0,
        lifted((length, times) => length * (times + 1), x.dims[0], trips),
      )
    : x.dims;
  // The converter may learn these sizes only at run time, so no later rule may take them for static.
  const open = (sizes) => ({ ...x, ...INEXACT, scale: 4, dims: sizes.map((n) => (isStatic(n) ? perRun(() => n) : n)) });
  return g.nodeWithResults('Loop', [count, g.scalar(1, 'bool'), x], { body }, [open(final), open([trips, ...x.dims])]);
}

export function sizeFromData(g, x) {
  needs(x.dims.length > 0);
  if (isExact(x) && g.chance(0.4)) return g.node('NonZero', [x], { type: 'int64', dims: undefined });
  const axis = g.pick(axesOf(x));
  const keep = g.input([x.dims[axis]], 'bool');
  const kept = perRun((run) => g.feeds[run][keep.name].data.reduce((sum, flag) => sum + flag, 0));
  const y = g.node('Compress', [x, keep], { dims: x.dims.with(axis, kept) }, { axis });
  return isFloat(y) && g.chance(0.5) ? activation(g, y) : y;
}
