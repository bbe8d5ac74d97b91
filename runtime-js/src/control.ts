// If and Loop, for every back end.

import { fail, shapeText } from './errors.ts';
import type { Port, Stage } from './manifest.ts';
import { type Engine, runStages } from './stages.ts';
import { sameDims, type Value } from './tensor.ts';

/** Keeps values where nested stages don't overwrite them. Each method may reuse the memory of `earlier`. */
export interface Holder<V> {
  copy(source: V, earlier?: V): V;
  /** A stack of no slices. */
  empty(port: Port, earlier?: V): V;
  /** `earlier` with one more slice. */
  stack(slice: V, earlier: V): V;
}

export type ControlFlow = typeof controlFlow;

export function controlFlow<S extends Stage, V extends Value>(holder: Holder<V>): Engine<S, V>['control'] {
  const counter = { data: new BigInt64Array(1), dims: [] };
  return function* (engine, { next }, { send, held }, { receive }) {
    if (next.kind === 'if') {
      const results = yield* runStages(engine, engine.sizes.get(next.condition) ? next.whenTrue : next.whenFalse, []);
      for (let i = 0; i < results.length; i++) held[i] = holder.copy(results[i], held[i]);
    } else if (next.kind === 'loop') {
      const trips = engine.sizes.get(next.trips);
      for (let i = 0; i < receive.length; i++) {
        held[i] = i < send.length ? holder.copy(send[i], held[i]) : holder.empty(receive[i], held[i]);
      }
      for (let iteration = 0; iteration < trips; iteration++) {
        counter.data[0] = BigInt(iteration);
        const [goesOn, ...results] = yield* runStages(engine, next.body, [counter as Value as V, ...held]);
        results.forEach((result, i) => {
          const isSlice = i >= send.length;
          if (isSlice && iteration > 0 && !sameDims(held[i].dims.slice(1), result.dims)) {
            fail('BAD_FEED', `A Loop's scan output changed its shape to ${shapeText(result.dims)}`);
          }
          held[i] = isSlice ? holder.stack(result, held[i]) : holder.copy(result, held[i]);
        });
        if (next.body.at(-1)?.decides && !goesOn.data[0]) break;
      }
    }
    return held;
  };
}
