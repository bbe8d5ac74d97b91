import type { BackendName, LoadOptions, Model, ModelError, Note } from '../types/index.d.ts';
import type { Backend, Loading } from './backend.ts';
import { fileCache } from './cache.ts';
import { Download, type Stock } from './download.ts';
import { aborted, explained, fail, quote } from './errors.ts';
import type { Folder } from './folder.ts';
import type { Plan } from './manifest.ts';
import { createModel } from './model.ts';

export type Backends = { readonly [Name in BackendName]?: Backend };

/** Checks the options, and gives the back ends to try. */
function candidates({ manifest }: Folder, options: LoadOptions): BackendName[] {
  const { backend, threads = 1, seed = 0, prefetched, signal } = options;
  const names = [
    backend ?? (options.device && 'webgpu') ?? prefetched?.backend ?? Object.keys(manifest.backends),
  ].flat();
  if (!names.length || !names.every((name) => ['wasm', 'webgl', 'webgpu'].includes(name))) {
    fail('BAD_OPTION', `backend must be "wasm", "webgl", "webgpu" or a list of them, not ${quote(backend)}`);
  }
  if (!Number.isInteger(threads) || threads < 1)
    fail('BAD_OPTION', `threads must be a whole number from 1, not ${threads}`);
  if (!Number.isSafeInteger(seed)) fail('BAD_OPTION', `seed must be a whole number, not ${seed}`);
  if (prefetched && !(prefetched as Stock).files)
    fail('BAD_OPTION', 'prefetched must be the awaited result of prefetch()');
  if (signal && !signal.addEventListener) fail('BAD_OPTION', 'signal must be an AbortSignal');
  if (signal?.aborted) throw aborted(signal);
  return names as BackendName[];
}

/** Runs `work` on one back end, and leaves no download running. */
async function attempt<T>(
  folder: Folder,
  backends: Backends,
  name: BackendName,
  options: LoadOptions,
  work: (backend: Backend, plan: Plan, download: Download) => Promise<T>,
  note?: Loading['note'],
): Promise<T> {
  const backend = backends[name];
  const plan = (folder.manifest.backends as Record<string, Plan>)[name];
  if (!backend) fail('NOT_CONVERTED', `The model was converted without --backend ${name}`);
  const cache = options.cache && globalThis.caches ? fileCache(options) : undefined;
  const download = new Download(folder, plan, options, cache);
  try {
    const result = await work(backend, plan, download);
    const problem = cache ? await cache.settle() : options.cache && 'this host or page has no Cache Storage';
    if (problem) note?.('NOT_CACHED', `The files were not kept: ${problem}`);
    return result;
  } catch (error) {
    download.close();
    if (options.signal?.aborted) throw aborted(options.signal);
    const failure = explained(error, 'UNSUPPORTED', `${name} could not start`);
    // A faulty file must not stay in the storage. If it came from there, the server may have a good one, but weights
    // that were given may be a stream, which can't be read again.
    if (failure.code.startsWith('FILE') && (await cache?.forget()) && !options.weights)
      return attempt(folder, backends, name, options, work, note);
    throw failure;
  } finally {
    download.close();
  }
}

export async function loadModel(folder: Folder, backends: Backends, options: LoadOptions): Promise<Model> {
  const names = candidates(folder, options);
  const notes: Note[] = [];
  const note = (code: Note['code'], message: string): void => void notes.push({ code, message });
  for (const name of names) {
    try {
      const start = (backend: Backend, plan: Plan, download: Download) =>
        backend.start(plan, { options, download, note });
      const runner = await attempt(folder, backends, name, options, start, note);
      if (!options.signal?.aborted) return createModel(folder, name, runner, notes, options);
      await runner.release();
      throw aborted(options.signal);
    } catch (error) {
      const { code, message } = error as ModelError;
      // No other back end can mend what the caller did.
      if (names.length === 1 || code === 'ABORTED' || code === 'BAD_OPTION') throw error;
      note(code, `${name}: ${message}`);
    }
  }
  fail('NO_BACKEND', ['No back end could run the model.', ...notes.map(({ message }) => message)].join('\n'));
}

/** Gets one back end's files: wasm's if it is allowed, since only that runs wherever the result may be posted. */
export async function prefetchModel(folder: Folder, backends: Backends, options: LoadOptions): Promise<Stock> {
  const names = candidates(folder, options);
  const converted = names.filter((name) => backends[name]);
  const name = converted.includes('wasm') ? 'wasm' : (converted[0] ?? names[0]);
  return attempt(folder, backends, name, options, async (backend, plan, download) => {
    const entries = backend.files(plan, options).map(async (file) => [file, await download.content(file)]);
    return { backend: name, files: Object.fromEntries(await Promise.all(entries)) };
  });
}
