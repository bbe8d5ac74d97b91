// The Node processes that compile and verify.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';

/** Each compiler takes about 0.6 GB, so all the conversions of a program share these few places. */
let freePlaces = Math.min(availableParallelism(), 4);
const waiting: (() => void)[] = [];

async function inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
  if (--freePlaces < 0) await new Promise<void>((start) => waiting.push(start));
  try {
    return await work();
  } finally {
    ++freePlaces;
    waiting.shift()?.();
  }
}

export class Processes {
  readonly #running = new Map<ChildProcess, Promise<unknown>>();
  #stopped = false;

  /** Runs Node with each list of arguments. Resolves to what the first one that failed has printed, or to ''. */
  async runAll(folder: string, lists: string[][]): Promise<string> {
    const runs = lists.map((args, k) => inTurn(() => this.#run(folder, args, join(folder, `log-${k}`))));
    const failures = await Promise.all(runs.map((run) => run.catch((error) => error.message)));
    return failures.find(Boolean) ?? '';
  }

  /** Ends those that are running, with all that they have started, and lets no more start. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const child of this.#running.keys()) {
      try {
        // On Windows, the children of a Node process end with it.
        if (child.pid) process.kill(process.platform === 'win32' ? child.pid : -child.pid, 'SIGKILL');
      } catch {
        // It has ended by itself.
      }
    }
    await Promise.allSettled(this.#running.values());
  }

  async #run(folder: string, args: string[], log: string): Promise<string> {
    if (this.#stopped) return 'stopped';
    const file = openSync(log, 'w');
    // NODE_OPTIONS is meant for the application, and may name loaders relative to its folder.
    const child = spawn(process.execPath, args, {
      cwd: folder,
      env: { ...process.env, NODE_OPTIONS: '', TMPDIR: folder, ELECTRON_RUN_AS_NODE: '1' },
      stdio: ['ignore', file, file],
      detached: process.platform !== 'win32',
      windowsHide: true,
    });
    closeSync(file);
    const ended = once(child, 'exit');
    this.#running.set(child, ended);
    try {
      const [status, signal] = await ended;
      return status === 0 ? '' : readFileSync(log, 'utf8') || `Node ended with ${signal ?? `status ${status}`}`;
    } finally {
      this.#running.delete(child);
    }
  }
}
