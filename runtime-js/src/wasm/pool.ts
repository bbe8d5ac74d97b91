// The workers behind `threads`. They get one message, and then take their work from shared memory.

import type { Loading } from '../backend.ts';
import { messageOf } from '../errors.ts';
import { builtin } from '../host.ts';
import type { WasmPlan } from '../manifest.ts';
import type { Kernels, ThreadSetup, Waiting } from './kernels.ts';
import { stackEnd } from './memory.ts';
import { recycle, sharedMemory } from './spare-memory.ts';
import { createWatchdog } from './watchdog.ts';

export interface Pool {
  /** Counts the caller. */
  readonly threads: number;
  readonly waiting: Waiting;
  memory(bytes: number, grows: boolean): WebAssembly.Memory;
  /**
   * Sets the workers going, and resolves to the kernels that the caller is to run. If a worker fails, all stop, and the
   * caller does the work alone.
   */
  serve(module: WebAssembly.Module, memory: WebAssembly.Memory, kernels: Kernels): Promise<Kernels>;
  /** Stops the workers. If they were all at work and say that they have left, the next load gets the memory. */
  release(): Promise<void>;
}

/** Gives nothing, and notes why, where threads are known not to work. */
export type PoolStarter = (plan: WasmPlan, loading: Loading) => Pool | undefined;

interface Helper {
  postMessage(setup: ThreadSetup): void;
  terminate(): unknown;
  unref?(): void;
}

const MOST_THREADS = 64;
const MS_TO_START = 10_000;
const MS_TO_STOP = 1000;

/** `answer` is called with each message of the worker's, or with the reason why it failed. */
function spawn(answer: (problem?: string) => void): Helper {
  const url = new URL('./worker.js?no-inline', import.meta.url);
  const node = url.protocol === 'file:' && builtin('node:worker_threads');
  if (node) {
    // Flags that suit the main script, such as --input-type, can keep a worker from starting.
    const worker = new node.Worker(url, { execArgv: [] });
    return worker.on('message', answer).on('error', (error) => answer(messageOf(error)));
  }
  // Bundlers look for exactly this expression.
  const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
  worker.onmessage = ({ data }) => answer(data);
  worker.onerror = (event) => {
    event.preventDefault();
    answer(event.message ?? 'worker.js did not load. It needs the same origin and isolation headers as the page');
  };
  return worker;
}

export const threadPool: PoolStarter = (plan, { options, download, note }) => {
  if (globalThis.crossOriginIsolated === false || !globalThis.SharedArrayBuffer) {
    const headers = 'Cross-Origin-Opener-Policy: same-origin and Cross-Origin-Embedder-Policy: require-corp';
    note(
      'NOT_ISOLATED',
      `Using one thread: shared memory needs cross-origin isolation. Serve the page with ${headers}`,
    );
    return undefined;
  }
  if (!download.offers('simd-threads.wasm')) {
    note('UNSUPPORTED', 'Using one thread: the files were prefetched or imported without those for threads');
    return undefined;
  }
  const wanted = options.threads ?? 1;
  if (wanted > MOST_THREADS) note('UNSUPPORTED', `Using ${MOST_THREADS} threads, which is the limit`);
  return createPool(plan, Math.min(wanted, MOST_THREADS) - 1, note);
};

function createPool(plan: WasmPlan, size: number, note: Loading['note']): Pool | undefined {
  const helpers: Helper[] = [];
  /** For each worker, what settles the wait for its next message. */
  const listeners: ((problem?: string) => void)[] = [];
  const watchdog = createWatchdog(stop);
  let served: Kernels | undefined;
  /** Set while every worker is at work in it. */
  let shared: WebAssembly.Memory | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  const answerOf = (worker: number): Promise<void> =>
    new Promise((resolve, reject) => {
      listeners[worker] = (problem) => (problem ? reject(problem) : resolve());
    });

  const within = (milliseconds: number, work: Promise<unknown>): Promise<unknown> =>
    new Promise((resolve, reject) => {
      timer = setTimeout(reject, milliseconds, `no answer in ${milliseconds / 1000} s`);
      work.then(resolve, reject);
    }).finally(() => clearTimeout(timer));

  async function stop(): Promise<void> {
    if (timer) clearTimeout(timer);
    served?.stop();
    served = shared = undefined;
    await Promise.all(helpers.splice(0).map((helper) => helper.terminate()));
  }

  function giveUp(error: unknown): Promise<void> {
    note('WORKER_FAILED', `Using one thread: a worker could not start: ${messageOf(error)}`);
    return stop();
  }

  try {
    for (let i = 0; i < size; i++) helpers.push(spawn((problem) => listeners[i]?.(problem)));
  } catch (error) {
    giveUp(error);
    return undefined;
  }
  const started = Promise.all(helpers.map((_, i) => answerOf(i)));
  // A worker may fail before serve() looks.
  started.catch(() => {});

  return {
    get threads() {
      return helpers.length + 1;
    },
    waiting: watchdog.waiting,
    memory: sharedMemory,
    async serve(module, memory, kernels) {
      if (!helpers.length) return kernels;
      served = kernels;
      try {
        helpers.forEach((helper, i) => {
          helper.postMessage({ module, memory, stack: stackEnd(plan, i + 1) });
        });
        await within(MS_TO_START, started);
        for (const helper of helpers) helper.unref?.();
        shared = served && memory;
      } catch (error) {
        await giveUp(error);
      }
      return watchdog.watch(kernels);
    },
    async release() {
      const memory = shared;
      if (!memory) return stop();
      // A browser doesn't say when a terminated worker has ended, so each must say that it has left the memory.
      const stopped = Promise.all(helpers.map((_, i) => answerOf(i)));
      served?.stop();
      const isUnused = await within(MS_TO_STOP, stopped).catch(() => false);
      await stop();
      if (isUnused) recycle(memory);
    },
  };
}
