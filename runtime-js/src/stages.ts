// Runs a plan's stages, for every back end. It is a generator, so that wasm can run it through at once, while a GPU
// back end waits wherever it yields.

import { fail, shapeText } from './errors.ts';
import type { Stage } from './manifest.ts';
import type { Sizes } from './sizes.ts';
import type { Value } from './tensor.ts';

/** The tensors of a stage that has been started. */
export interface Started<V> {
  readonly send: readonly V[];
  readonly checks: readonly V[];
  /** For the values of the If or Loop that follows. It lasts from run to run. */
  readonly held: V[];
  /** Set if the back end has to be waited for before the checks, or what decides, have their `data`. */
  readonly isPending?: boolean;
}

export type Running<V> = Generator<Started<V>, readonly V[], void>;

export interface Engine<S extends Stage, V extends Value> {
  readonly sizes: Sizes;
  /** Runs the If or Loop that ends a stage, and gives what `following` receives. Only models that have one carry it. */
  readonly control?: (engine: Engine<S, V>, stage: S, started: Started<V>, following: S) => Running<V>;
  start(stage: S, values: readonly V[]): Started<V>;
}

export function refuseShape(given: readonly number[], expected: readonly number[]): never {
  fail('BAD_FEED', `A subgraph gave the shape ${shapeText(given)} in place of ${shapeText(expected)}`);
}

export function* runStages<S extends Stage, V extends Value>(
  engine: Engine<S, V>,
  stages: readonly S[],
  values: readonly V[],
): Running<V> {
  let passed = values;
  for (let i = 0; i < stages.length; i++) {
    const stage = stages[i];
    const { checks, next } = stage;
    const started = engine.start(stage, passed);
    if (started.isPending) yield started;
    checks?.forEach(({ message }, k) => {
      if (started.checks[k].data[0]) fail('BAD_FEED', message);
    });
    passed = started.send;
    if (next.kind === 'read') engine.sizes.read(next.into, passed[0].data);
    else if (WITH_CONTROL && next.kind !== 'return' && engine.control)
      passed = yield* engine.control(engine, stage, started, stages[i + 1]);
  }
  return passed;
}
