// The places that a file's bytes can come from, all read as chunks.

import type { LoadOptions } from '../types/index.d.ts';
import { builtin } from './host.ts';

export type Source = NonNullable<LoadOptions['weights']>;

export interface Chunks {
  read(): Promise<{ done?: boolean; value?: Uint8Array }>;
  cancel(): Promise<unknown>;
}

function chunksOf(iterator: Iterator<Uint8Array> | AsyncIterator<Uint8Array>): Chunks {
  return { read: async () => iterator.next(), cancel: async () => iterator.return?.() };
}

export const isAddress = (source: Source): source is string | URL =>
  typeof source === 'string' || 'href' in Object(source);

/** Tells sources apart by their members, since a worklet has none of the classes. */
export async function open(source: Source, options: LoadOptions): Promise<Chunks> {
  if (isAddress(source)) {
    const url = `${source}`;
    const isFile = url.startsWith('file:');
    const isPath = !/^\w\w+:/.test(url);
    const fs = !options.fetch && (isFile || isPath) && builtin('node:fs');
    if (fs) {
      const stream = fs.createReadStream(isFile ? new URL(url) : url, { highWaterMark: 1 << 20 });
      return chunksOf(stream[Symbol.asyncIterator]());
    }
    const response = await (options.fetch ?? fetch)(url, { signal: options.signal });
    if (!response) throw new Error('fetch gave no Response');
    return open(response, options);
  }
  // A caller may pass anything, and `in` takes only objects.
  source = Object(source) as typeof source;
  if ('getReader' in source) return source.getReader();
  if ('ok' in source) {
    if (source.ok) return open(source.body ?? (await source.arrayBuffer()), options);
    source.body?.cancel().catch(() => {});
    throw new Error(`HTTP status ${source.status}`);
  }
  if (source.byteLength === undefined) throw new Error(`${source} is not a URL, bytes, a Response or a stream`);
  const bytes = ArrayBuffer.isView(source)
    ? new Uint8Array(source.buffer, source.byteOffset, source.byteLength)
    : new Uint8Array(source);
  return chunksOf([bytes].values());
}
