// Starts a plan's stages on one device. Each is laid out once for each set of sizes.

import type { ProfileEntry } from '../../types/index.d.ts';
import type { ControlFlow } from '../control.ts';
import { createSizes, type Sizes } from '../sizes.ts';
import { type Engine, refuseShape, runStages, type Started } from '../stages.ts';
import { type Elements, elementCount, reuse, sameDims, type Value } from '../tensor.ts';
import type { Device, Launch, Schedule } from './device.ts';
import { SpareHomes } from './holder.ts';
import { NO_ELEMENTS, type Placed, pack, place, QUAD_BYTES, unpack, type Words, wordsIn } from './layout.ts';
import type { GpuPlan, GpuPort, GpuStage, Step, Steps } from './plan.ts';

/** With a `tensor`, it is on the device, and has `data` only once that has been fetched. */
export interface GpuValue extends Value {
  readonly tensor?: Placed;
  /** For a feed that has neither. */
  fill?(tensor: Placed): void;
}

export type Resident = GpuValue & { readonly tensor: Placed };

interface StageState extends Started<GpuValue>, Schedule {
  /** The version of the sizes for which it was laid out. */
  version: number;
  receive: GpuValue[];
  send: Resident[];
  checks: Resident[];
  /** What to read back before going on. */
  wanted: Resident[];
  isPending: boolean;
  /** For each received tensor that comes from the processor. */
  uploads: Words[];
}

export class GpuEngine implements Engine<GpuStage, GpuValue> {
  readonly sizes: Sizes;
  readonly control: Engine<GpuStage, GpuValue>['control'];
  readonly device: Device;
  readonly spares: SpareHomes;
  readonly #plan: GpuPlan;
  readonly #profile: ReadonlyMap<Step, ProfileEntry>;
  readonly #tensors: Placed[] = [];
  readonly #states = new Map<GpuStage, StageState>();
  /** The outputs that the run under way has to read back. */
  #outputs: readonly number[] = [];

  constructor(plan: GpuPlan, device: Device, profile: ReadonlyMap<Step, ProfileEntry>, controlFlow?: ControlFlow) {
    this.#plan = plan;
    this.#profile = profile;
    this.device = device;
    this.sizes = createSizes(plan);
    this.spares = new SpareHomes(device);
    this.control = controlFlow?.(this.spares);
  }

  /** Gives the fixed tensors their homes. */
  reserveFixed(): Placed[] {
    const fixed = this.#plan.tensors.flatMap(({ fixed }, position) => (fixed ? this.#place(position) : []));
    this.device.reserve(fixed);
    return fixed;
  }

  write(tensor: Placed, data: Elements, words: Words = this.#wordsFor(tensor)): void {
    pack(tensor, data, words);
    this.device.write(tensor, words);
  }

  /** Runs the stages, and reads back the results at the positions `outputs` together with the last checks. */
  async run(
    stages: readonly GpuStage[],
    feeds: readonly GpuValue[],
    outputs: readonly number[] = [],
  ): Promise<readonly Resident[]> {
    this.#outputs = outputs;
    const running = runStages<GpuStage, GpuValue>(this, stages, feeds);
    for (;;) {
      const { done, value } = this.device.watch(() => running.next());
      if (done) return value as readonly Resident[];
      await this.#finish(value as StageState);
    }
  }

  /** Gives the values their `data`, in one read-back. */
  async fetch(values: readonly Resident[]): Promise<void> {
    const words = await this.device.read(values.map(({ tensor }) => tensor));
    for (const [i, value] of values.entries()) {
      const { tensor, data } = value;
      value.data = reuse(data === NO_ELEMENTS ? undefined : data, tensor.type, elementCount(tensor.dims));
      unpack(tensor, words[i], value.data);
    }
  }

  /** Binds the stage's sizes, and lays it out if they have changed. */
  prepare(stage: GpuStage, values: readonly Value[]): StageState {
    const state = this.#states.get(stage) ?? ({ version: -1, held: [] as GpuValue[] } as StageState);
    this.#states.set(stage, state);
    for (const [i, port] of stage.receive.entries()) this.sizes.bind(port, values[i]);
    if (state.version !== this.sizes.version) this.#layOut(stage, state);
    return state;
  }

  /** Where the latest run's feeds went. */
  received(): readonly GpuValue[] {
    return (this.#states.get(this.#plan.stages[0]) as StageState).receive;
  }

  start(stage: GpuStage, values: readonly GpuValue[]): StageState {
    const state = this.prepare(stage, values);
    for (const [i, { tensor, dims }] of state.receive.entries()) {
      const value = values[i];
      if (!sameDims(value.dims, dims) && elementCount(value.dims) + elementCount(dims) > 0)
        refuseShape(value.dims, dims);
      if (!tensor?.quads || value.tensor?.home === tensor.home) continue;
      if (value.tensor) {
        this.device.copy(value.tensor, tensor, 0);
      } else if (value.fill) {
        value.fill(tensor);
      } else {
        state.uploads[i] ??= this.#wordsFor(tensor);
        this.write(tensor, value.data, state.uploads[i]);
      }
    }
    const outputs = stage === this.#plan.stages.at(-1) ? this.#outputs : stage.decides ? [0] : [];
    state.wanted = [...outputs.map((position) => state.send[position]), ...state.checks];
    const isTimed = this.#isTimed(state);
    if (!isTimed) this.device.launch(state);
    state.isPending = isTimed || state.wanted.length > 0;
    return state;
  }

  #isTimed({ launches }: Schedule): boolean {
    return this.#profile.has(launches[0]?.step);
  }

  async #finish(state: StageState): Promise<void> {
    const times = this.#isTimed(state) ? await this.device.time(state) : [];
    await this.fetch(state.wanted);
    for (const [i, time] of times.entries()) {
      const entry = this.#profile.get(state.launches[i].step) as ProfileEntry;
      entry.calls++;
      entry.milliseconds += time;
    }
  }

  #wordsFor(tensor: Placed): Words {
    const quads = this.device.transferQuads(tensor);
    return wordsIn(new ArrayBuffer(quads * QUAD_BYTES), 0, quads, tensor);
  }

  #place(position: number): Placed {
    const tensor = this.#plan.tensors[position];
    this.#tensors[position] = place(tensor, this.sizes.dims(tensor));
    return this.#tensors[position];
  }

  #layOut(stage: GpuStage, state: StageState): void {
    const { sizes } = this;
    const { version } = sizes;
    // If this fails on the way, the stage's tensors fit no sizes.
    state.version = -1;
    sizes.compute(stage);
    this.device.reserve(stage.makes.map((position) => this.#place(position)));
    const valueAt = (port: GpuPort): Resident => {
      const dims = sizes.dims(port);
      const tensor = this.#tensors[port.tensor as number];
      return { dims, data: NO_ELEMENTS, tensor: tensor && place(tensor, dims) };
    };
    state.receive = stage.receive.map(valueAt);
    state.send = stage.send.map(valueAt);
    state.checks = stage.checks?.map(valueAt) ?? [];
    state.uploads = [];
    state.launches = this.#launchesOf(stage.steps, []);
    this.device.prepare(state);
    // The counters of repeats mean nothing to other stages.
    state.version = sizes.version = version;
  }

  /** Unrolls repeats, and leaves out steps that have nothing to compute. */
  #launchesOf(steps: Steps, launches: Launch[]): Launch[] {
    const { sizes } = this;
    for (const step of steps) {
      if ('times' in step) {
        for (let time = 0; time < sizes.get(step.times); time++) {
          sizes.read([step.counter], Int32Array.of(time));
          sizes.compute(step);
          this.#launchesOf(step.steps, launches);
        }
      } else if (sizes.get(step.count) > 0) {
        launches.push({
          step,
          reads: step.reads.map((position) => this.#tensors[position]),
          writes: step.writes.map((position) => this.#tensors[position]),
          words: step.words.map((word) => sizes.get(word)),
          first: sizes.get(step.first ?? 0),
          count: sizes.get(step.count),
        });
      }
    }
    return launches;
  }
}
