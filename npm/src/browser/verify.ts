// --verify in a browser: the folder runs in this worker, on the device's own processor and GPU.

import { runTask, type Task } from '../../../converter/assets/verify/run.ts';
import { hasRelaxedSimd } from '../../../runtime-js/src/wasm/relaxed.ts';
import type { LoadOptions, Model, ModelError, Note } from '../../../runtime-js/types/index.d.ts';
import type { Files, RunJob } from '../core.ts';
import { replaceReferences } from '../references.ts';

type Load = (options: LoadOptions) => Promise<Model>;

/** Says why this device can't run a build. That is no fault of the conversion. */
class NotHere extends Error {
  readonly note: Note;

  constructor({ code, message }: Note) {
    super(message);
    this.note = { code, message };
  }
}

/** load() falls back to a plainer build, whose error and time must not stand under the name of the one asked for. */
async function loadExactly(load: Load, options: LoadOptions): Promise<Model> {
  if (options.relaxedSimd && !hasRelaxedSimd()) {
    throw new NotHere({ code: 'UNSUPPORTED', message: 'This browser has no relaxed SIMD' });
  }
  const model = await load(options).catch((error: ModelError) => {
    throw error.code === 'UNSUPPORTED' ? new NotHere(error) : error;
  });
  if (model.threads >= (options.threads ?? 1)) return model;
  await model.release();
  const [{ code, message }] = model.notes;
  throw new NotHere({ code, message: message.replace('Using one thread', 'No threads') });
}

export async function runHere({ folder, inputs }: RunJob): Promise<Files> {
  const urls: string[] = [];
  const publish = (name: string, content: BlobPart = ''): string => {
    const url = URL.createObjectURL(new Blob([content], { type: name.endsWith('.js') ? 'text/javascript' : '' }));
    urls.push(url);
    return url;
  };
  const results: Files = new Map();
  const read = async (file: string) => (inputs.get(file) as Uint8Array<ArrayBuffer>).slice().buffer;
  const write = async (file: string, content: string | Uint8Array) =>
    results.set(file, typeof content === 'string' ? new TextEncoder().encode(content) : content.slice());

  try {
    // The folder has no address, so its files get one each, as they would from a bundler.
    const index = new TextDecoder().decode(folder.get('index.js'));
    const script = replaceReferences(index, (name) => `new URL('${publish(name, folder.get(name))}')`);
    const url = publish('index.js', script);
    const { load } = await import(/* @vite-ignore */ /* webpackIgnore: true */ url);
    const task: Task = JSON.parse(new TextDecoder().decode(inputs.get('task.json')));
    await runTask(task, (options) => loadExactly(load, options), read, write);
  } catch (error) {
    if (!(error instanceof NotHere)) throw error;
    await write('results.json', JSON.stringify({ notes: [error.note] }));
  } finally {
    for (const url of urls) URL.revokeObjectURL(url);
  }
  return results;
}
