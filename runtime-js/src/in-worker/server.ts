// The entry of model-worker.js, which holds the model for in-worker.js. The converter writes the import above it.

import type { Feeds, LoadOptions, Model } from '../../types/index.d.ts';
import { builtin } from '../host.ts';
import { handOver, openChannel } from './channel.ts';

declare const INDEX: typeof import('../index.ts');

/** A Response can't be posted, but its body can. */
export interface PostedResponse {
  readonly status: number;
  readonly body: ReadableStream<Uint8Array> | null;
}

/** The options that are functions stay in the page, and these say which of them there are. */
export type PostedOptions = Omit<LoadOptions, 'fetch' | 'onProgress' | 'signal'> & {
  readonly fetch: boolean;
  readonly onProgress: boolean;
};

const port = (builtin('node:worker_threads')?.parentPort ?? globalThis) as unknown as MessagePort;
const aborter = new AbortController();
let model: Model;

async function fetchInPage(url: string): Promise<Response> {
  const { status, body } = await page.call<PostedResponse>('fetch', url);
  return new Response(body, { status });
}

const page = openChannel(port, {
  async load(options: PostedOptions) {
    model = await INDEX.load({
      ...options,
      signal: aborter.signal,
      // What lies on a GPU can't be posted.
      preferredOutputLocation: undefined,
      fetch: options.fetch ? fetchInPage : undefined,
      onProgress: options.onProgress ? (progress) => page.call('progress', progress) : undefined,
    });
    const { inputNames, outputNames, inputMetadata, outputMetadata, backend, threads, notes } = model;
    return { inputNames, outputNames, inputMetadata, outputMetadata, backend, threads, notes };
  },
  async run(feeds: Feeds, outputNames?: string[]) {
    const results = await model.run(feeds, outputNames);
    const buffers = Object.values(results).flatMap(({ data }) => data.buffer ?? []);
    return handOver(results, buffers);
  },
  reset: () => model.reset(),
  profile: () => model.profile(),
  /** Also stops a load that is under way. */
  release: () => (model ? model.release() : aborter.abort()),
});

port.addEventListener('message', ({ data }) => page.receive(data));
