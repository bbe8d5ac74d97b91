// A state stays on the device: in its input's home, which no step overwrites, or else in a spare one.

import type { StateStore } from '../backend.ts';
import { fail } from '../errors.ts';
import { elementCount, type Value } from '../tensor.ts';
import type { GpuEngine, GpuValue, Resident } from './engine.ts';
import { NO_ELEMENTS } from './layout.ts';
import type { GpuPlan } from './plan.ts';

export class GpuStates implements StateStore {
  /** The outputs of the states that decide sizes. The processor needs their elements too, so each run reads them back. */
  readonly deciding: readonly number[];
  readonly #links: NonNullable<GpuPlan['states']>;
  #engine?: GpuEngine;
  #kept: Resident[] = [];
  #spares: Resident[] = [];
  #isLost = false;
  /** Of the latest run. */
  results: readonly Resident[] = [];

  constructor(plan: GpuPlan) {
    this.#links = plan.states ?? [];
    this.deciding = this.#links.flatMap(({ input, output }) => (plan.stages[0].receive[input].values ? output : []));
  }

  /** What lay on an earlier device is gone. */
  moveTo(engine: GpuEngine): void {
    this.#isLost ||= this.#kept.length > 0;
    this.#engine = engine;
    this.#kept = [];
    this.#spares = [];
  }

  /** Puts the kept states in place of the feeds that have no data. */
  complete(feeds: GpuValue[]): void {
    const { device } = this.#live();
    for (const [k, { input }] of this.#links.entries()) {
      const kept = this.#kept[k];
      if (!feeds[input].data) feeds[input] = kept;
      // A feed will take the state's place, and yet the run may be rejected.
      else if (kept?.tensor.lasting) device.watch(() => this.#putAside(k, kept));
    }
  }

  commit(): void {
    const engine = this.#live();
    for (const [k, { input, output }] of this.#links.entries()) {
      const received = engine.received()[input] as Resident;
      const next = elementCount(this.results[output].dims) > 0 ? this.results[output] : received;
      if (next.tensor.home === received.tensor.home) this.#kept[k] = next;
      else engine.device.watch(() => this.#putAside(k, next));
      if (this.deciding.includes(output)) this.#kept[k] = { ...this.#kept[k], data: next.data.slice() };
    }
  }

  reset(): void {
    this.#kept = [];
    this.#isLost = false;
  }

  async download(state: number): Promise<Value> {
    const engine = this.#live();
    const copy = { ...this.#kept[state], data: NO_ELEMENTS };
    await engine.fetch([copy]);
    return copy;
  }

  #live(): GpuEngine {
    if (this.#isLost) fail('DEVICE_LOST', "The model's state was lost with the GPU. Call reset() to start again");
    return this.#engine as GpuEngine;
  }

  #putAside(state: number, value: Resident): void {
    this.#spares[state] = this.#live().spares.copy(value, this.#spares[state]);
    this.#kept[state] = { ...this.#spares[state], data: value.data };
  }
}
