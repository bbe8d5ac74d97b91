// The entry of in-worker.js: the model's asynchronous API, answered by model-worker.js.

import type { Feeds, LoadOptions, Model, ModelError } from '../../types/index.d.ts';
import { aborted, fail, failure, messageOf, progressFailed, quote } from '../errors.ts';
import { builtin } from '../host.ts';
import { handOver, type Message, openChannel, type Port } from './channel.ts';
import type { PostedOptions, PostedResponse } from './server.ts';

interface Helper extends Port {
  terminate(): unknown;
  ref?(): void;
  unref?(): void;
}

/**
 * Chromium may never end a worker that is terminated while workers of its own are alive or ending, and nothing says
 * when they have ended. They take a few milliseconds.
 */
const MS_FOR_THREADS_TO_END = 500;

function spawn(receive: (message: Message) => void, crash: (problem: string) => void): Helper {
  const node = import.meta.url?.startsWith('file:') && builtin('node:worker_threads');
  if (node) {
    // A literal here would make bundlers copy the worker a second time, as a plain file.
    const worker = new node.Worker(new URL('./model-worker.js', `${import.meta.url}`), { execArgv: [] });
    return worker.on('message', receive).on('error', (error) => crash(messageOf(error)));
  }
  // Bundlers look for exactly this expression.
  const worker = new Worker(new URL('./model-worker.js', import.meta.url), { type: 'module' });
  worker.onmessage = ({ data }) => receive(data);
  worker.onerror = (event) => {
    event.preventDefault();
    crash(event.message ?? 'model-worker.js did not load. It needs the same origin and isolation headers as the page');
  };
  return worker;
}

/** An address means what it would in the page, and a stream is moved. */
function postedWeights(weights: LoadOptions['weights']): LoadOptions['weights'] {
  if (weights instanceof Response) {
    return weights.ok && weights.body
      ? weights.body
      : fail('DOWNLOAD_FAILED', `Could not get weights.bin: HTTP status ${weights.status}`);
  }
  if (weights instanceof URL) return weights.href;
  return typeof weights === 'string' && globalThis.location ? new URL(weights, location.href).href : weights;
}

/** A feed may be another library's tensor, whose members are getters, and a view would bring its whole buffer along. */
function postedFeeds(feeds: Feeds): Feeds {
  if (typeof feeds !== 'object' || !feeds) return feeds;
  const buffers: ArrayBuffer[] = [];
  const entries = Object.entries(feeds).map(([name, feed]) => {
    try {
      const { type, dims, data } = feed ?? {};
      if (!ArrayBuffer.isView(data)) return [name, { type, dims, data }];
      // A Buffer's own slice() makes no copy.
      const copy = Uint8Array.prototype.slice.call(data);
      buffers.push(copy.buffer);
      return [name, { type, dims, data: copy }];
    } catch (error) {
      return fail('BAD_FEED', `Input ${quote(name)} can't be read`, error);
    }
  });
  return handOver(Object.fromEntries(entries), buffers);
}

export async function load(given?: LoadOptions): Promise<Partial<Record<keyof Model, unknown>>> {
  const { signal, fetch, onProgress, ...options } = { ...given };
  if (signal && !signal.addEventListener) fail('BAD_OPTION', 'signal must be an AbortSignal');
  if (signal?.aborted) throw aborted(signal);
  const weights = postedWeights(options.weights);

  const end = (reason: ModelError): unknown => {
    const isInNode = 'unref' in worker;
    const waitsForThreads = !isInNode && (options.threads ?? 1) > 1;
    if (waitsForThreads) channel.call('release').catch(() => {});
    channel.close(reason);
    return waitsForThreads ? setTimeout(() => worker.terminate(), MS_FOR_THREADS_TO_END) : worker.terminate();
  };
  let worker: Helper;
  try {
    worker = spawn(
      (message) => channel.receive(message),
      (problem) => end(failure('WORKER_FAILED', `The model's worker failed: ${problem}`)),
    );
  } catch (error) {
    fail('WORKER_FAILED', "The model's worker could not start", error);
  }
  const channel = openChannel(worker, {
    progress(progress) {
      try {
        onProgress?.(progress);
      } catch (error) {
        end(progressFailed(error));
      }
    },
    async fetch(url: string): Promise<PostedResponse> {
      const { status, body } = await (fetch as NonNullable<typeof fetch>)(url, { signal });
      return handOver({ status, body }, body ? [body] : []);
    },
  });

  /** In Node, the worker keeps the process alive only while it has work. */
  let busy = 0;
  async function call<Result>(name: string, ...values: unknown[]): Promise<Result> {
    if (busy++ === 0) worker.ref?.();
    try {
      return await channel.call<Result>(name, ...values);
    } catch (error) {
      if ((error as Error).name !== 'DataCloneError') throw error;
      fail(name === 'run' ? 'BAD_FEED' : 'BAD_OPTION', 'A value could not be posted to the worker', error);
    } finally {
      if (--busy === 0) worker.unref?.();
    }
  }

  const abort = (): unknown => end(aborted(signal as AbortSignal));
  signal?.addEventListener('abort', abort);
  const posted: PostedOptions = { ...options, weights, fetch: !!fetch, onProgress: !!onProgress };
  const facts = await call<object>('load', handOver(posted, weights instanceof ReadableStream ? [weights] : []))
    .catch((error) => {
      end(error);
      throw error;
    })
    .finally(() => signal?.removeEventListener('abort', abort));

  let released: Promise<unknown> | undefined;
  return {
    ...facts,
    run: async (feeds: Feeds, outputNames?: string[]) => call('run', postedFeeds(feeds), outputNames),
    reset: () => call('reset'),
    profile: () => call('profile'),
    async release() {
      const finish = (): unknown => end(failure('RELEASED', 'The model has been released'));
      released ??= call('release').then(finish, finish);
      await released;
    },
  };
}
