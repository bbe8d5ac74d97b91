// What a model keeps from one run to the next: its state, and the number of runs for its random operators.

import type { State } from '../../types/index.d.ts';
import type { StateStore, SyncRunner } from '../backend.ts';
import type { fail } from '../errors.ts';
import type { CheckedFeeds, sizeChecker } from '../feeds.ts';
import type { Input, Manifest, StateLink } from '../manifest.ts';
import type { copyOut, Outputs } from '../results.ts';
import { arrayOf, copyElements, type Elements, elementCount, reuse, type Value } from '../tensor.ts';
import { movedDims, withAxisMoved } from './axes.ts';
import { countRun, seedFeed } from './seed.ts';

/** A run calls begin, outputs and commit in order. If it is rejected on the way, the state is as it was. */
export interface Keeper {
  readonly state: readonly State[];
  /** Adds what the caller left out, and gives the feeds as a back end takes them. */
  begin(feeds: CheckedFeeds, runner?: SyncRunner): readonly Value[];
  /** Takes a back end's results, and gives them as the caller sees them. */
  outputs(values: readonly Value[]): Outputs;
  commit(): void;
  reset(): void;
}

/** This part is bundled apart from the others, so it is handed theirs. */
interface Tools {
  readonly fail: typeof fail;
  readonly sizeChecker: typeof sizeChecker;
  readonly copyOut: typeof copyOut;
  /** Throws once the model is released. */
  live(): unknown;
  /** Does the work after the runs already queued. */
  enqueue?<T>(work: () => Promise<T>): Promise<T>;
}

export type KeeperFactory = typeof createKeeper;

/** One state, in a back end's order of axes. */
interface Kept extends StateLink {
  readonly input: Input;
  readonly position: number;
  changes: number;
  /** Undefined at the start. */
  dims?: readonly number[];
  /** Its address in the back end's memory. Without one, it is in `copy`, or on the GPU. */
  at?: number;
  copy?: Elements;
  /** In the run that is under way: the address of its input, and whether the caller gave that. */
  placed?: number;
  isFed?: boolean;
}

const computedType = ({ type }: Input): Input['type'] => (type === 'float16' ? 'float32' : type);
const bytesOf = ({ input, dims = [0] }: Kept): number =>
  elementCount(dims) * arrayOf[computedType(input)].BYTES_PER_ELEMENT;

function store(state: Kept, { data, dims }: Value): void {
  state.copy = reuse(state.copy, computedType(state.input), data.length);
  copyElements(state.copy, data);
  state.dims = dims;
  state.at = undefined;
}

/** Moves states to new places that are in the same order as the old ones, so that none is overwritten on the way. */
function move(states: readonly Kept[], buffer: ArrayBuffer): void {
  const moveOne = (state: Kept): void => {
    const from = state.at as number;
    new Uint8Array(buffer).copyWithin(state.placed as number, from, from + bytesOf(state));
    state.at = state.placed;
  };
  for (const state of states) if ((state.at as number) > (state.placed as number)) moveOne(state);
  for (let k = states.length; k-- > 0; )
    if ((states[k].at as number) < (states[k].placed as number)) moveOne(states[k]);
}

export function createKeeper(
  { inputs, outputs, seeded }: Manifest,
  tools: Tools,
  givenSeed?: number,
  onGpu?: StateStore,
): Keeper {
  const states: Kept[] = inputs.flatMap((input, position) =>
    input.state ? [{ ...input.state, input, position, changes: 0 }] : [],
  );
  const outerAxes = outputs.map((_, k) => states.find(({ output }) => output === k)?.outerAxis ?? 0);
  const checkSizes = tools.sizeChecker(inputs);
  const seed = seeded ? seedFeed(givenSeed) : undefined;
  const shapes: (Pick<Value, 'dims'> | undefined)[] = [];
  const values: Value[] = [];
  let results: readonly Value[];
  let memory: WebAssembly.Memory;

  function current({ input, at, copy, dims = [] }: Kept): Value {
    const data = at === undefined ? copy : new arrayOf[computedType(input)](memory.buffer, at, elementCount(dims));
    return { data: data as Elements, dims };
  }

  const asTensor = ({ input, outerAxis }: Kept, value: Value) =>
    tools.copyOut(input, withAxisMoved(value, 0, outerAxis));

  function read(state: Kept) {
    // A released model's memory may be another's by now.
    tools.live();
    if (onGpu) tools.fail('UNSUPPORTED', 'A state on a GPU has to be waited for: use download()');
    return state.dims && asTensor(state, current(state));
  }

  const publicFace = (state: Kept, k: number): State => ({
    input: state.input.name,
    output: outputs[state.output].name,
    get dims() {
      return state.dims && [...movedDims(state.dims, 0, state.outerAxis)];
    },
    get changes() {
      return state.changes;
    },
    read: () => read(state),
    download: async () =>
      onGpu ? tools.enqueue?.(async () => state.dims && asTensor(state, await onGpu.download(k))) : read(state),
  });

  function zeros({ input, start, outerAxis }: Kept, sizes: readonly number[]): Value {
    const dims = start.map((size) => (typeof size === 'number' ? size : sizes[size[0]]));
    return { data: new arrayOf[computedType(input)](elementCount(dims)), dims: movedDims(dims, outerAxis, 0) };
  }

  /** Brings the states that lie in the runner's memory to where this run reads them. */
  function place(feeds: CheckedFeeds, runner: SyncRunner): void {
    const places = runner.place(values);
    memory = runner.memory;
    for (const state of states) {
      state.placed = places[state.position].data.byteOffset;
      if (state.at === undefined) continue;
      // A feed will take the state's place, and yet the run may be rejected.
      if (feeds[state.position]) store(state, current(state));
      else values[state.position] = places[state.position];
    }
    move(states, memory.buffer);
  }

  return {
    state: states.map(publicFace),

    begin(feeds, runner) {
      for (let i = 0; i < feeds.length; i++) shapes[i] = values[i] = feeds[i] as Value;
      for (const { position, dims, outerAxis } of states)
        shapes[position] ??= dims && { dims: movedDims(dims, 0, outerAxis) };
      const sizes = checkSizes(shapes);
      for (const state of states) {
        const { position, dims, outerAxis } = state;
        const fed = feeds[position];
        values[position] = fed ? withAxisMoved(fed, outerAxis, 0) : dims ? current(state) : zeros(state, sizes);
        shapes[position] ??= { dims: movedDims(values[position].dims, 0, outerAxis) };
      }
      // A state that starts anew may share a size with one that is fed.
      checkSizes(shapes);
      if (seed) values[feeds.length] = seed;
      if (runner && states.length > 0) place(feeds, runner);
      for (const state of states) state.isFed = !!feeds[state.position];
      return values;
    },

    outputs(given) {
      results = given;
      for (const { input, output, outerAxis } of states) {
        const dims = movedDims(results[output].dims, 0, outerAxis);
        if (
          elementCount(dims) > 0 &&
          input.sizes.some((size, axis) => typeof size === 'number' && size !== dims[axis])
        ) {
          tools.fail(
            'BAD_FEED',
            `The output "${outputs[output].name}" has dims [${dims.join(', ')}], which don't fit its state "${input.name}"`,
          );
        }
      }
      return (position) => withAxisMoved(results[position], 0, outerAxes[position]);
    },

    commit() {
      if (seed) countRun(seed);
      onGpu?.commit();
      for (const state of states) {
        const result = results[state.output];
        const isEmpty = elementCount(result.dims) === 0;
        const next = isEmpty ? values[state.position] : result;
        if (!isEmpty || state.isFed) state.changes++;
        if (isEmpty && !state.dims && !state.isFed) continue;
        if (onGpu) {
          state.dims = next.dims;
        } else if (!isEmpty && result.data.byteOffset !== state.placed) {
          store(state, next);
        } else {
          state.dims = [...next.dims];
          state.at = state.placed;
          state.copy = undefined;
        }
      }
    },

    reset() {
      onGpu?.reset();
      for (const state of states) {
        state.dims = state.at = state.copy = undefined;
        state.changes++;
      }
    },
  };
}
