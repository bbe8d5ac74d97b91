import { fail, shapeText } from '../errors.ts';
import type { WasmAction, WasmPlan, WasmPort, WasmStage } from '../manifest.ts';
import { Sizes } from '../sizes.ts';
import { arrayOf, copyElements, elementCount, type Value } from '../tensor.ts';
import type { ControlFlow } from './control.ts';
import type { Kernels } from './kernels.ts';
import { growMemory } from './memory.ts';
import type { Profiler } from './profiler.ts';

/** What a stage keeps between runs, so that one with unchanged sizes computes and allocates nothing. */
interface StageState {
  /** The version of the sizes for which the table and the views were made. */
  version: number;
  /** Views of the heap. */
  receive: Value[];
  send: Value[];
  /** The values of the If or Loop that follows, outside the heap. */
  readonly held: Value[];
}

const NOTHING: readonly Value[] = [];

/** Runs a plan's stages on one instance. */
export class Machine {
  readonly #kernels: Kernels;
  readonly #memory: WebAssembly.Memory;
  readonly #heap: number;
  readonly sizes: Sizes;
  readonly #states = new Map<WasmStage, StageState>();
  readonly #control?: ControlFlow;
  readonly profiler?: Profiler;

  constructor(plan: WasmPlan, kernels: Kernels, memory: WebAssembly.Memory, heap: number, control?: ControlFlow) {
    this.#control = control;
    this.#kernels = kernels;
    this.#memory = memory;
    this.#heap = heap;
    this.sizes = new Sizes(plan.registers);
    this.profiler = FOLDER.profiler?.((at) => kernels.run(heap, at, 1), plan.prepare);
  }

  /** The results are views of the heap. */
  run(stages: readonly WasmStage[], values: readonly Value[]): readonly Value[] {
    let passed = values;
    for (let i = 0; i < stages.length; i++) {
      const stage = stages[i];
      const state = this.#enter(stage, passed);
      if (this.profiler) this.profiler.run(stage);
      else this.#kernels.run(this.#heap, stage.table, stage.steps.length);
      passed = this.#act(stage.next, state, stages[i + 1]);
    }
    return passed;
  }

  /** Binds the stage's sizes, and lays it out if they have changed. */
  prepare(stage: WasmStage, values: readonly Value[]): StageState {
    let state = this.#states.get(stage);
    if (!state) {
      state = { version: -1, receive: [], send: [], held: [] };
      this.#states.set(stage, state);
    }
    const ports = stage.receive;
    for (let i = 0; i < ports.length; i++) this.sizes.bind(ports[i], values[i]);
    if (state.version !== this.sizes.version) this.#layOut(stage, state);
    return state;
  }

  /** Prepares a stage, and copies in what it receives. */
  #enter(stage: WasmStage, values: readonly Value[]): StageState {
    const state = this.prepare(stage, values);
    for (let i = 0; i < state.receive.length; i++) {
      const { data, dims } = state.receive[i];
      if (values[i].data.length !== data.length) {
        fail('BAD_FEED', `A subgraph gave the shape ${shapeText(values[i].dims)} in place of ${shapeText(dims)}`);
      }
      if (data !== values[i].data) copyElements(data, values[i].data);
    }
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
    state.version = sizes.version;
  }

  /** Gives what the following stage receives. */
  #act(action: WasmAction, { send, held }: StageState, following: WasmStage): readonly Value[] {
    switch (action.kind) {
      case 'return':
        return send;
      case 'read':
        this.sizes.read(action.into, send[0].data);
        return NOTHING;
      case 'check':
        return send[0].data[0] ? fail('BAD_FEED', action.message) : NOTHING;
      default:
        return (this.#control as ControlFlow)(this, action, send, held, following.receive);
    }
  }
}
