// The Node processes that compile and verify.

import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { basename, delimiter, join, resolve } from 'node:path';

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

/** A child starts in `folder`, so the paths by which it finds programs are made absolute. */
function environmentFor(folder: string): NodeJS.ProcessEnv {
  const { PATH: searched, NETKILN_BROWSER: browser } = process.env;
  const folders = searched?.split(delimiter).map((entry) => resolve(entry));
  return {
    ...process.env,
    PATH: folders?.join(delimiter),
    NETKILN_BROWSER: browser && basename(browser) !== browser ? resolve(browser) : browser,
    // This is meant for the application, and may name loaders relative to its folder.
    NODE_OPTIONS: '',
    TMPDIR: folder,
    ELECTRON_RUN_AS_NODE: '1',
  };
}

function killWithChildren(child: ChildProcess): void {
  try {
    // On Windows, the children of a Node process end with it.
    if (process.platform === 'win32') child.kill('SIGKILL');
    else if (child.pid) process.kill(-child.pid, 'SIGKILL');
  } catch {
    // They have ended by themselves.
  }
}

export interface Batch {
  /** Node's arguments, for each process. */
  lists: string[][];
  /** What to say of a process that crashed or was killed, in place of Node's stack trace. */
  afterCrash?: string;
}

export class Processes {
  readonly #running = new Map<ChildProcess, Promise<unknown>>();
  #stopped = false;

  /** Resolves to why the first one that failed did so, or to ''. */
  async runAll(folder: string, { lists, afterCrash }: Batch): Promise<string> {
    const runs = lists.map((args, k) => inTurn(() => this.#run(folder, args, join(folder, `log-${k}`), afterCrash)));
    const failures = await Promise.all(runs.map((run) => run.catch((error) => error.message)));
    return failures.find(Boolean) ?? '';
  }

  /** Ends those that are running, with all that they have started, and lets no more start. */
  async stop(): Promise<void> {
    this.#stopped = true;
    for (const child of this.#running.keys()) killWithChildren(child);
    await Promise.allSettled(this.#running.values());
  }

  async #run(folder: string, args: string[], log: string, afterCrash?: string): Promise<string> {
    if (this.#stopped) return 'stopped';
    const file = openSync(log, 'w');
    const child = spawn(process.execPath, args, {
      cwd: folder,
      env: environmentFor(folder),
      stdio: ['ignore', file, file],
      detached: process.platform !== 'win32',
      windowsHide: true,
    });
    closeSync(file);
    const ended = once(child, 'exit');
    this.#running.set(child, ended);
    try {
      const [status, signal] = await ended;
      if (status === 0) return '';
      const printed = readFileSync(log, 'utf8');
      // A script that fails by itself prints why, and exits with 1.
      if (status === 1 && printed) return printed;
      return `Node ended with ${signal ?? `status ${status}`}\n${afterCrash ?? printed}`.trimEnd();
    } finally {
      killWithChildren(child); // It may leave a browser behind, which a script started.
      this.#running.delete(child);
    }
  }
}
