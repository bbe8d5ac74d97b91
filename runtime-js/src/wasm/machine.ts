import type { WasmPlan, WasmPort, WasmStage } from '../manifest.ts';
import { createSizes, type Sizes } from '../sizes.ts';
import { type Engine, refuseShape, runStages, type Started } from '../stages.ts';
import { arrayOf, copyElements, elementCount, type Value } from '../tensor.ts';
import type { Kernels } from './kernels.ts';
import { growMemory } from './memory.ts';
import type { Profiler } from './profiler.ts';

/** What a stage keeps between runs, so that one with unchanged sizes computes and allocates nothing. */
interface StageState extends Started<Value> {
  /** The version of the sizes for which the table and the views were made. */
  version: number;
  /** Views of the heap. */
  receive: Value[];
  send: Value[];
  checks: Value[];
}

export type WasmControl = Engine<WasmStage, Value>['control'];

/** Runs a plan's stages on one instance. */
export class Machine implements Engine<WasmStage, Value> {
  readonly #kernels: Kernels;
  readonly #memory: WebAssembly.Memory;
  readonly #heap: number;
  readonly sizes: Sizes;
  readonly #states = new Map<WasmStage, StageState>();
  readonly control: WasmControl;
  readonly profiler?: Profiler;

  constructor(plan: WasmPlan, kernels: Kernels, memory: WebAssembly.Memory, heap: number, control: WasmControl) {
    this.control = control;
    this.#kernels = kernels;
    this.#memory = memory;
    this.#heap = heap;
    this.sizes = createSizes(plan);
    this.profiler = FOLDER.profiler?.((at) => kernels.run(heap, at, 1), plan.prepare);
  }

  /** The results are views of the heap. */
  run(stages: readonly WasmStage[], values: readonly Value[]): readonly Value[] {
    return runStages<WasmStage, Value>(this, stages, values).next().value as readonly Value[];
  }

  /** Binds the stage's sizes, and lays it out if they have changed. */
  prepare(stage: WasmStage, values: readonly Value[]): StageState {
    let state = this.#states.get(stage);
    if (!state) {
      state = { version: -1, receive: [], send: [], checks: [], held: [] };
      this.#states.set(stage, state);
    }
    const ports = stage.receive;
    for (let i = 0; i < ports.length; i++) this.sizes.bind(ports[i], values[i]);
    if (state.version !== this.sizes.version) this.#layOut(stage, state);
    return state;
  }

  start(stage: WasmStage, values: readonly Value[]): StageState {
    const state = this.prepare(stage, values);
    for (let i = 0; i < state.receive.length; i++) {
      const { data, dims } = state.receive[i];
      if (WITH_CONTROL && values[i].data.length !== data.length) refuseShape(values[i].dims, dims);
      if (data !== values[i].data) copyElements(data, values[i].data);
    }
    if (this.profiler) this.profiler.run(stage);
    else this.#kernels.run(this.#heap, stage.table, stage.steps.length);
    return state;
  }

  #layOut(stage: WasmStage, state: StageState): void {
    const sizes = this.sizes;
    sizes.compute(stage);
    // Other stages' views end with the old buffer.
    if (growMemory(this.#memory, this.#heap + sizes.get(stage.memory))) sizes.version++;
    const { buffer } = this.#memory;
    const table = new Int32Array(buffer, this.#heap + stage.table);
    let at = 0;
    for (const words of stage.steps) {
      table[at++] = words.length;
      for (const word of words) table[at++] = sizes.get(word);
    }
    const view = (port: WasmPort): Value => {
      const dims = sizes.dims(port);
      return { data: new arrayOf[port.type](buffer, this.#heap + sizes.get(port.at), elementCount(dims)), dims };
    };
    state.receive = stage.receive.map(view);
    state.send = stage.send.map(view);
    state.checks = stage.checks?.map(view) ?? [];
    state.version = sizes.version;
  }
}
