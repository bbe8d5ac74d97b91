import type { BackendName, Metadata, Model, Note, Results } from '../types/index.d.ts';
import type { Runner } from './backend.ts';
import { explained, fail } from './errors.ts';
import { feedReader } from './feeds.ts';
import type { Declaration, Manifest } from './manifest.ts';
import { resultWriter } from './results.ts';
import type { Value } from './tensor.ts';

const metadata = ({ name, type, shape }: Declaration): Metadata => ({ name, isTensor: true, type, shape: [...shape] });

const captured = ({ data, dims }: Value): Value => ({ data: data.slice(), dims: [...dims] });

const refuseReleased = (): never => fail('RELEASED', 'The model has been released');

function runFailed(error: unknown): never {
  throw explained(error, 'RUN_FAILED', 'The run failed');
}

/** The public face of a back end's runner. */
export function createModel(
  manifest: Manifest,
  backend: BackendName,
  runner: Runner | undefined,
  notes: Note[],
): Model {
  let readFeeds = feedReader(manifest);
  const results = resultWriter(manifest.outputs);
  let queue: Promise<unknown> = Promise.resolve();
  let released: Promise<void> | undefined;
  const live = (): Runner => runner ?? refuseReleased();

  return {
    inputNames: manifest.inputs.map(({ name }) => name),
    outputNames: manifest.outputs.map(({ name }) => name),
    inputMetadata: manifest.inputs.map(metadata),
    outputMetadata: manifest.outputs.map(metadata),
    backend,
    threads: live().threads ?? 1,
    notes,

    async run(feeds, outputNames) {
      try {
        const current = live();
        const wanted = outputNames == null ? undefined : results.select(outputNames);
        const deliver = (values: readonly Value[]): Results =>
          wanted ? results.some(values, wanted) : results.all(values);
        if ('runSync' in current) return deliver(current.runSync(readFeeds(feeds)));

        const copies = readFeeds(feeds).map(captured);
        const result = queue.then(() => current.run(copies)).then(deliver, runFailed);
        const forget = (): void => {};
        queue = result.then(forget, forget);
        return result;
      } catch (error) {
        runFailed(error);
      }
    },

    runSync(feeds, into) {
      try {
        const current = live();
        if (!('runSync' in current)) fail('UNSUPPORTED', `runSync needs the wasm back end, not ${backend}`);
        return results.all(current.runSync(readFeeds(feeds)), into);
      } catch (error) {
        runFailed(error);
      }
    },

    profile: () => live().profile() ?? fail('NOT_CONVERTED', 'profile() needs a conversion with --profile'),

    release() {
      const last = runner;
      // A model that is still referred to must keep neither its memory nor its last feeds alive.
      runner = undefined;
      readFeeds = refuseReleased;
      released ??= queue.then(() => last?.release());
      return released;
    },
  };
}
