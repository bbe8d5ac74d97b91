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

export const isAddress = (source: Source): source is string | URL => typeof source === 'string' || 'href' in source;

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

/** For --inline. A worklet has no atob. */
export function decodeBase64(text: string, length: number): Uint8Array {
  const digits = new Uint8Array(128);
  for (let i = 0; i < 64; i++) {
    digits['ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/'.charCodeAt(i)] = i;
  }
  const bytes = new Uint8Array(length);
  for (let from = 0, to = 0; to < length; ) {
    let group = 0;
    for (let i = 0; i < 4; i++) group = (group << 6) | digits[text.charCodeAt(from++)];
    bytes[to++] = group >> 16;
    bytes[to++] = group >> 8;
    bytes[to++] = group;
  }
  return bytes;
}
