// Transformers.js downloads an ONNX file before it asks for a session. It looks in its cache first, so a cache that
// answers for every such file prevents that. The answer holds only the file's path, which then reaches the session.

import { type FileCache, env as library } from '@huggingface/transformers';
import type { LoadOptions, Model } from '../../../runtime-js/types/index.d.ts';
import { shellWord } from '../shell-word.ts';

const MODEL_FILE = /\.onnx(_data(_\d+)?)?$/;
const MARK = 'netkiln:';

let isAnswering = false;

export function answerModelFiles(): void {
  if (isAnswering) return;
  isAnswering = true;
  let { useCustomCache, customCache } = library;

  /** The cache that the library would have used. Like the library, this does without one that can't be opened. */
  async function usual(): Promise<FileCache | null | undefined> {
    if (useCustomCache) return customCache;
    return library.useBrowserCache ? caches.open(library.cacheKey).catch(() => undefined) : undefined;
  }

  const cache: FileCache = {
    async match(path) {
      if (!MODEL_FILE.test(path)) return (await usual())?.match(path);
      const body = new TextEncoder().encode(MARK + path);
      return new Response(body, { headers: { 'content-length': `${body.length}` } });
    },
    put: async (path, response) => (await usual())?.put(path, response),
  };
  // The application may still set a cache of its own, which then gets all other files.
  Object.defineProperties(library, {
    useCustomCache: { get: () => true, set: (value) => (useCustomCache = value) },
    customCache: { get: () => cache, set: (value) => (customCache = value === cache ? customCache : value) },
  });
}

/** The path that the cache has answered with. Undefined for the bytes of a real ONNX file. */
export function pathIn(file: Uint8Array): string | undefined {
  const decode = (bytes: Uint8Array): string => new TextDecoder().decode(bytes);
  return decode(file.subarray(0, MARK.length)) === MARK ? decode(file.subarray(MARK.length)) : undefined;
}

function howToConvert(path: string, folder: URL): string {
  const name = path.slice(path.lastIndexOf('/') + 1);
  const inHub = path.startsWith(library.localModelPath) ? path.slice(library.localModelPath.length) : path;
  const command = `npx convert-model ${shellWord(name)} -o ${shellWord(`public${decodeURI(folder.pathname).slice(0, -1)}`)}`;
  const flags = "--state 'past_key_values.*=present.*' --last logits";
  const lines = [
    `Download ${inHub.replace(/^\//, '')}, and run this, where public is the folder that your site serves:`,
  ];
  if (name.startsWith('decoder_model_merged')) lines.push(`  ${command} ${flags}`);
  else
    lines.push(`  ${command}`, ...(name.startsWith('model') ? [`For a model that generates text, add ${flags}`] : []));
  return lines.join('\n');
}

/** The model's folder lies where the library would look for a local ONNX file, and has that file's name. */
export async function importConverted(path: string): Promise<{ load(options: LoadOptions): Promise<Model> }> {
  const folder = new URL(path.replace(/\.onnx$/, '/'), location.href);
  try {
    return await import(/* @vite-ignore */ /* webpackIgnore: true */ `${folder.href}index.js`);
  } catch (cause) {
    const message = `netkiln found no converted model at ${folder.href}\n${howToConvert(path, folder)}`;
    throw Object.assign(new Error(message, { cause }), { code: 'NOT_CONVERTED' });
  }
}
