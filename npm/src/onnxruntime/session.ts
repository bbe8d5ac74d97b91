// A converted model as an InferenceSession. Its state stays inside it, and the library gets handles.

import type { Feed, Model, Tensor as Result, State } from '../../../runtime-js/types/index.d.ts';
import { type Data, Tensor, type Tensors } from './tensor.ts';

/** ONNX Runtime gives float16 as values wherever the engine has an array for them. */
const dataOf = ({ type, data }: Result): Data =>
  type === 'float16' && globalThis.Float16Array ? new Float16Array(data.buffer) : data;

/** Stands for a state as one run has left it. */
class Handle extends Tensor {
  readonly #state: State;
  readonly #changes: number;

  constructor(type: string, state: State, dims: readonly number[]) {
    super(type, undefined, dims);
    this.#state = state;
    this.#changes = state.changes;
    // The library never reads such a tensor, and says when it is done with it.
    this.dataLocation = 'gpu-buffer';
  }

  /** Whether the model still holds what this stands for. */
  isHeldIn(state: State): boolean {
    return state === this.#state && state.changes === this.#changes && this.location !== 'none';
  }

  /** Takes a copy, so that the model may go on with something else. */
  async save(): Promise<void> {
    if (this.#needsCopy()) this.#keep(await this.#state.download());
  }

  override async getData(): Promise<Data> {
    await this.save();
    return this.data;
  }

  #needsCopy(): boolean {
    return !this.cpuData && this.isHeldIn(this.#state);
  }

  #keep(copy: ReturnType<State['read']>): void {
    if (copy) this.cpuData = dataOf(copy);
  }

  override get data(): Data {
    if (this.#needsCopy()) this.#keep(this.#state.read());
    if (this.cpuData) return this.cpuData;
    throw new Error(`This ${this.#state.output} is disposed, or a later step has replaced it`);
  }
}

const isHandle = (tensor: Tensor): tensor is Handle => 'isHeldIn' in tensor;

export class ModelSession {
  readonly inputNames: Model['inputNames'];
  readonly outputNames: Model['outputNames'];
  readonly inputMetadata: Model['inputMetadata'];
  readonly outputMetadata: Model['outputMetadata'];
  readonly #model: Model;
  /** For each state, the handles that may still stand for it. */
  readonly #handles = new Map<State, Handle[]>();

  constructor(model: Model) {
    this.#model = model;
    this.inputNames = model.inputNames;
    this.outputNames = model.outputNames;
    this.inputMetadata = model.inputMetadata;
    this.outputMetadata = model.outputMetadata;
  }

  /** The library waits for each run before it starts another. */
  async run(given: Tensors): Promise<Tensors> {
    const feeds: Record<string, Feed> = { ...given };
    for (const state of this.#model.state) {
      const feed = given[state.input];
      const handle = feed && isHandle(feed) ? feed : undefined;
      if (handle?.isHeldIn(state)) {
        delete feeds[state.input];
        continue;
      }
      // Another generation is taking its turn, and the one before it may want to go on later.
      for (const earlier of this.#handles.get(state) ?? []) await earlier.save();
      // A GPU back end would take a handle for a buffer.
      if (handle) feeds[state.input] = new Tensor(handle.type, handle.data, handle.dims);
    }

    const results = Object.entries(await this.#model.run(feeds));
    const outputs: Tensors = Object.fromEntries(
      results.map(([name, it]) => [name, new Tensor(it.type, dataOf(it), it.dims)]),
    );
    for (const state of this.#model.state) outputs[state.output] = this.#handleOf(state, given[state.input]);
    return outputs;
  }

  release(): Promise<void> {
    return this.#model.release();
  }

  #handleOf(state: State, { type, dims }: Tensor): Handle {
    const handle = new Handle(type, state, state.dims ?? dims);
    const earlier = this.#handles.get(state) ?? [];
    this.#handles.set(state, [...earlier.filter((each) => each.isHeldIn(state)), handle]);
    return handle;
  }
}
