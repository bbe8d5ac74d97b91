// Names a conversion by all that decides its result.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import type { ModelOptions } from '../../types/plugin.d.ts';
import { requestFor } from '../request.ts';
import { formatOf } from './models.ts';

async function digestOf(chunks: Iterable<Uint8Array | string> | AsyncIterable<Uint8Array>): Promise<string> {
  const hash = createHash('sha256');
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

async function digestOfFile(path: string | URL): Promise<string> {
  try {
    return (await stat(path)).isFile() ? await digestOf(createReadStream(path, { highWaterMark: 2 ** 20 })) : 'no file';
  } catch {
    return 'unreadable';
  }
}

/** package.json has the version and the compiler's. The converter tells apart two builds of one version. */
const NETKILN_FILES = ['../package.json', './converter.wasm'];
let netkiln: Promise<string[]> | undefined;

/** No path is in it but those that `options` holds, so a project that is moved keeps its cache. */
export async function keyOf(sources: string[], options: ModelOptions): Promise<string> {
  netkiln ??= Promise.all(NETKILN_FILES.map((name) => digestOfFile(new URL(name, import.meta.url))));
  const sorted = Object.fromEntries(Object.entries(options).sort(([a], [b]) => (a < b ? -1 : 1)));
  const request = await requestFor(`model.${formatOf(sources[0])}`, sorted, String);
  const contents = [];
  for (const path of sources) contents.push(await digestOfFile(path));
  for (const bytes of request.given.values()) {
    contents.push(await digestOf([bytes instanceof Blob ? new Uint8Array(await bytes.arrayBuffer()) : bytes]));
  }
  return (await digestOf([JSON.stringify([await netkiln, request.arguments, contents])])).slice(0, 32);
}
