// `load({ cache: true })`: files in the browser's Cache Storage, under the id of their conversion.

import type { LoadOptions } from '../types/index.d.ts';
import { messageOf } from './errors.ts';

export interface FileCache {
  /** A fetch that answers from the storage, or else stores what arrives under `key` meanwhile. */
  fetcher(key: string): NonNullable<LoadOptions['fetch']>;
  /** Waits until all is stored, and resolves to why something couldn't be, if so. */
  settle(): Promise<string | undefined>;
  /** Gives up the files that are still arriving. */
  close(): void;
  /** Removes the files that were asked for, and resolves to whether another try would get other files. */
  forget(): Promise<boolean>;
}

export function fileCache(options: LoadOptions): FileCache {
  let problem: string | undefined;
  let hasAnswered = false;
  const failed = (error: unknown): undefined => {
    problem = messageOf(error);
  };
  const closing = new AbortController();
  const opened = (async () => caches.open('netkiln'))().catch(failed);
  const writes = new Map<string, Promise<void> | undefined>();
  const settle = async (): Promise<string | undefined> => (await Promise.all(writes.values())) && problem;
  const copyOf = (response: Response): Response =>
    new Response(response.clone().body?.pipeThrough(new TransformStream(), { signal: closing.signal }));

  return {
    fetcher: (key) => async (url, init) => {
      // The storage takes only web addresses as keys. This one is never fetched.
      const address = `https://netkiln.invalid/${key}`;
      const storage = await opened;
      const kept = await storage?.match(address).catch(failed);
      const response = kept ?? (await (options.fetch ?? fetch)(url, init));
      hasAnswered ||= !!kept;
      writes.set(address, !kept && response?.ok ? storage?.put(address, copyOf(response)).catch(failed) : undefined);
      return response;
    },
    settle,
    close: () => closing.abort(),
    async forget() {
      await settle();
      problem = undefined;
      for (const address of writes.keys()) await (await opened)?.delete(address).catch(failed);
      return hasAnswered && !problem;
    },
  };
}
