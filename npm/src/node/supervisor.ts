// Runs the converter in a worker thread, which can be ended at any moment, and cleans up after it.

import { readFileSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import type { Progress } from '../../types/index.d.ts';
import type { Watchers } from '../api.ts';
import { crashed, type Outcome, type Request } from '../core.ts';
import { removeFolder } from './disk.ts';
import { type Batch, Processes } from './processes.ts';

/** Both threads try to leave `working`, and the first decides whether the output is replaced. */
export const PHASE = { working: 0, replacing: 1, interrupted: 2, finished: 3 };

export interface WorkerData {
  module: WebAssembly.Module;
  request: Request;
  phase: Int32Array;
}

/** From the worker. It waits for what Processes.runAll() gives for `processes`. */
export type Report =
  { progress: Progress } | { scratch: string } | { folder: string; processes: Batch } | { outcome: Outcome };

/** The deepest formulas and graphs that the converter accepts need far more than a thread's usual stack. */
const STACK_MEGABYTES = 128;

const MOST_MILLISECONDS_TO_REPLACE = 10_000;

/** V8 compiles a function when it is first called. With one module, later conversions find that done. */
let module: WebAssembly.Module | undefined;

/** For each conversion under way, what to do if the program calls process.exit(). */
const atExit = new Set<() => void>();
process.on('exit', () => {
  for (const abandon of atExit) abandon();
});

export async function supervise(request: Request, { signal, onProgress }: Watchers): Promise<Outcome> {
  signal?.throwIfAborted();
  module ??= new WebAssembly.Module(readFileSync(new URL('./converter.wasm', import.meta.url)));
  const phase = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(new URL('./node-worker.js', import.meta.url), {
    workerData: { module, request, phase } satisfies WorkerData,
    execArgv: [],
    resourceLimits: { stackSizeMb: STACK_MEGABYTES },
  });
  const processes = new Processes();
  const scratch: string[] = [];
  const listening = new AbortController();
  const tryToInterrupt = () => Atomics.compareExchange(phase, 0, PHASE.working, PHASE.interrupted) === PHASE.working;
  const cleanUp = (): void => {
    void processes.stop();
    // Once files have been moved, a scratch folder may hold the earlier output, and only the converter may remove it.
    const now = Atomics.load(phase, 0);
    if (now === PHASE.working || now === PHASE.interrupted) scratch.forEach(removeFolder);
  };
  const abandon = (): void => {
    if (!tryToInterrupt()) Atomics.wait(phase, 0, PHASE.replacing, MOST_MILLISECONDS_TO_REPLACE);
    cleanUp();
  };
  atExit.add(abandon);
  try {
    return await new Promise((done, fail) => {
      const interrupt = (reason: unknown): void => {
        if (!tryToInterrupt()) return;
        // Whoever aborts may end the program before the next turn of the event loop.
        cleanUp();
        fail(reason);
      };
      signal?.addEventListener('abort', () => interrupt(signal.reason), { signal: listening.signal });
      worker.on('error', (error) => done(crashed(error)));
      worker.on('message', async (report: Report) => {
        try {
          if ('outcome' in report) done(report.outcome);
          else if ('scratch' in report) scratch.push(report.scratch);
          else if ('processes' in report) worker.postMessage(await processes.runAll(report.folder, report.processes));
          else if (!listening.signal.aborted) onProgress?.(report.progress);
        } catch (error) {
          interrupt(error);
        }
      });
    });
  } finally {
    listening.abort();
    await Promise.all([worker.terminate(), processes.stop()]);
    cleanUp();
    atExit.delete(abandon);
  }
}
