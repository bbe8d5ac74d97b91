// The workers behind `threads`. They get one message, and then take their work from shared memory.

import type { Loading } from '../backend.ts';
import { messageOf } from '../errors.ts';
import { builtin } from '../host.ts';
import type { WasmPlan } from '../manifest.ts';
import type { Kernels, ThreadSetup } from './kernels.ts';
import { stackEnd } from './memory.ts';

export interface Pool {
  /** Counts the caller. */
  readonly threads: number;
  /** Sets the workers going. If one fails, all stop, and the caller does the work alone. */
  serve(module: WebAssembly.Module, memory: WebAssembly.Memory, kernels: Kernels): Promise<void>;
  stop(): Promise<void>;
}

/** Gives nothing, and notes why, where threads are known not to work. */
export type PoolStarter = (plan: WasmPlan, loading: Loading) => Pool | undefined;

interface Helper {
  postMessage(setup: ThreadSetup): void;
  terminate(): unknown;
  unref?(): void;
}

const MOST_THREADS = 64;
const PATIENCE_MS = 10_000;

/** `answer` is called with nothing once the worker serves, or with the reason why it can't. */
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
  const answers: Promise<void>[] = [];
  let served: Kernels | undefined;
  let timer: ReturnType<typeof setTimeout> | undefined;

  async function stop(): Promise<void> {
    if (timer) clearTimeout(timer);
    served?.stop();
    served = undefined;
    await Promise.all(helpers.splice(0).map((helper) => helper.terminate()));
  }

  function giveUp(error: unknown): Promise<void> {
    note('WORKER_FAILED', `Using one thread: a worker could not start: ${messageOf(error)}`);
    return stop();
  }

  try {
    while (helpers.length < size) {
      let answer: (problem?: string) => void = () => {};
      helpers.push(spawn((problem) => answer(problem)));
      const answered = new Promise<void>((resolve, reject) => {
        answer = (problem) => (problem ? reject(problem) : resolve());
      });
      // A worker may fail before serve() looks.
      answered.catch(() => {});
      answers.push(answered);
    }
  } catch (error) {
    giveUp(error);
    return undefined;
  }

  return {
    get threads() {
      return helpers.length + 1;
    },
    async serve(module, memory, kernels) {
      if (!helpers.length) return;
      served = kernels;
      try {
        helpers.forEach((helper, i) => {
          helper.postMessage({ module, memory, stack: stackEnd(plan, i + 1) });
        });
        await new Promise((resolve, reject) => {
          timer = setTimeout(reject, PATIENCE_MS, `no answer in ${PATIENCE_MS / 1000} s`);
          Promise.all(answers).then(resolve, reject);
        });
        clearTimeout(timer);
        for (const helper of helpers) helper.unref?.();
      } catch (error) {
        await giveUp(error);
      }
    },
    stop,
  };
}
