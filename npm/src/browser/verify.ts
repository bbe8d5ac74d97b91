// --verify in a browser: the folder runs in this worker, on the device's own processor and GPU.

import { runTask } from '../../../converter/assets/verify/run.ts';
import type { ModelError } from '../../../runtime-js/types/index.d.ts';
import type { Files, RunJob } from '../core.ts';

/** How index.js names the other files of its folder. A name from the model can't look so, since it is escaped. */
const REFERENCE = /new URL\(['"]\.\/([\w.-]+)(?:\?no-inline)?['"], ?import\.meta\.url\)/g;

export async function runHere({ folder, inputs }: RunJob): Promise<Files> {
  const urls: string[] = [];
  const publish = (name: string, content: BlobPart = ''): string => {
    const type = name.endsWith('.js') ? 'text/javascript' : name.endsWith('.wasm') ? 'application/wasm' : '';
    return urls[urls.push(URL.createObjectURL(new Blob([content], { type }))) - 1];
  };
  const results: Files = new Map();
  const read = async (file: string) => (inputs.get(file) as Uint8Array<ArrayBuffer>).slice().buffer;
  const write = async (file: string, content: string | Uint8Array) =>
    results.set(file, typeof content === 'string' ? new TextEncoder().encode(content) : content.slice());

  try {
    // The folder has no address, so its files get one each, as they would from a bundler.
    const script = new TextDecoder()
      .decode(folder.get('index.js'))
      .replace(REFERENCE, (_, name) => `new URL('${publish(name, folder.get(name))}')`);
    const url = publish('index.js', script);
    const { load } = await import(/* @vite-ignore */ /* webpackIgnore: true */ url);
    await runTask(JSON.parse(new TextDecoder().decode(inputs.get('task.json'))), load, read, write);
  } catch (error) {
    const { code, message } = error as ModelError;
    if (code !== 'UNSUPPORTED') throw error;
    await write('results.json', JSON.stringify({ notes: [{ code, message }] }));
  } finally {
    for (const url of urls) URL.revokeObjectURL(url);
  }
  return results;
}
