import type { BackendName, Feeds, LoadOptions, Metadata, Model, Note, Results, Tensor } from '../types/index.d.ts';
import type { AsyncRunner, Runner, SyncRunner } from './backend.ts';
import { explained, fail } from './errors.ts';
import { type CheckedFeeds, feedReader, sizeChecker } from './feeds.ts';
import type { Folder } from './folder.ts';
import type { Declaration } from './manifest.ts';
import { copyOut, resultWriter } from './results.ts';
import type { Keeper } from './state/keeper.ts';
import type { Value } from './tensor.ts';

const metadata = ({ name, type, shape }: Declaration): Metadata => ({ name, isTensor: true, type, shape: [...shape] });

/** For a model that keeps nothing from one run to the next. */
function forgetful(): Keeper {
  let results: readonly Value[];
  const outputAt = (position: number): Value => results[position];
  return {
    state: [],
    begin: (feeds) => feeds as readonly Value[],
    outputs(values) {
      results = values;
      return outputAt;
    },
    commit() {},
    reset() {},
  };
}

/** An output that isn't on a GPU gets the same members, so that one program suits every back end. */
function locate(tensor: Tensor): void {
  if (!('location' in tensor))
    Object.assign(tensor, { location: 'cpu', getData: async () => tensor.data, dispose() {} });
}

const WITH_GPU = WITH_WEBGL || WITH_WEBGPU;

const refuseReleased = (): never => fail('RELEASED', 'The model has been released');

function runFailed(error: unknown): never {
  throw explained(error, 'RUN_FAILED', 'The run failed');
}

/** The public face of a back end's runner. */
export function createModel(
  { manifest, keeper: createKeeper, withDefaults, withLabels }: Folder,
  backend: BackendName,
  runner: Runner | undefined,
  notes: Note[],
  { seed, preferredOutputLocation }: LoadOptions,
): Model {
  const live = (): Runner => runner ?? refuseReleased();
  let readFeeds = feedReader(manifest, (runner as AsyncRunner).takes);
  const tools = { fail, sizeChecker, copyOut, live, enqueue: WITH_GPU ? enqueue : undefined };
  let keeper: Keeper | undefined = createKeeper?.(manifest, tools, seed, (runner as AsyncRunner).states) ?? forgetful();
  const results = resultWriter(manifest);
  let queue: Promise<unknown> = Promise.resolve();
  let released: Promise<void> | undefined;

  /** A run changes the state only once nothing can reject it any more. */
  function finish(own: Keeper, values: readonly Value[], wanted?: number[], into?: Feeds): Results {
    const outputs = own.outputs(values);
    const delivered = wanted ? results.some(outputs, wanted) : results.all(outputs, into);
    own.commit();
    if (preferredOutputLocation) Object.values(delivered).forEach(locate);
    return delivered;
  }

  function runAtOnce(current: SyncRunner, feeds: CheckedFeeds, wanted?: number[], into?: Feeds): Results {
    const own = keeper as Keeper;
    return finish(own, current.runSync(own.begin(feeds, current)), wanted, into);
  }

  function enqueue<T>(work: (own: Keeper) => T | Promise<T>): Promise<T> {
    const own = keeper ?? refuseReleased();
    const result = queue.then(() => work(own)).catch(runFailed);
    const forget = (): void => {};
    queue = result.then(forget, forget);
    return result;
  }

  const model: Model = {
    inputNames: manifest.inputs.map(({ name }) => name),
    outputNames: manifest.outputs.map(({ name }) => name),
    inputMetadata: manifest.inputs.map(metadata),
    outputMetadata: manifest.outputs.map(metadata),
    backend,
    threads: live().threads ?? 1,
    notes,
    get device() {
      return (runner as AsyncRunner)?.device;
    },
    get state() {
      return keeper?.state ?? [];
    },

    async run(feeds, outputNames) {
      try {
        const current = live();
        const wanted = outputNames == null ? undefined : results.select(outputNames);
        if (!WITH_GPU || 'runSync' in current)
          return runAtOnce(current as SyncRunner, readFeeds(feeds as Feeds), wanted);
        return current.capture(readFeeds(feeds as Feeds), (copies) =>
          enqueue(async (own) => finish(own, await current.run(own.begin(copies), wanted), wanted)),
        );
      } catch (error) {
        runFailed(error);
      }
    },

    runSync(feeds, into) {
      try {
        const current = live();
        if (WITH_GPU && !('runSync' in current)) fail('UNSUPPORTED', `runSync needs the wasm back end, not ${backend}`);
        return runAtOnce(current as SyncRunner, readFeeds(feeds), undefined, into);
      } catch (error) {
        runFailed(error);
      }
    },

    async reset() {
      return 'runSync' in live() || !WITH_GPU ? keeper?.reset() : enqueue((own) => own.reset());
    },

    profile: () => live().profile() ?? fail('NOT_CONVERTED', 'profile() needs a conversion with --profile'),

    release() {
      const last = runner;
      // A model that is still referred to must keep neither its memory nor its last feeds alive.
      runner = undefined;
      keeper = undefined;
      readFeeds = refuseReleased;
      released ??= queue.then(() => last?.release());
      return released;
    },
  };
  withDefaults?.(model);
  withLabels?.(model);
  return model;
}
