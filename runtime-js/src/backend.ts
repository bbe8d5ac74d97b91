// What a back end gives the shared runtime, and what it gets. To add one, list it in index.ts and CMakeLists.txt.

import type { ErrorCode, LoadOptions, ProfileEntry } from '../types/index.d.ts';
import type { Download } from './download.ts';
import type { Plan } from './manifest.ts';
import type { Value } from './tensor.ts';

interface RunnerBase {
  readonly threads?: number;
  /** Undefined unless the plan has labels. */
  profile(): ProfileEntry[] | undefined;
  /** Called once, when no run is in progress. */
  release(): void | Promise<void>;
}

/** Feeds are checked and in the order of the inputs. The results, one for each output, are valid until the next run. */
export interface SyncRunner extends RunnerBase {
  readonly memory: WebAssembly.Memory;
  /** It must not keep the feeds, which are the caller's arrays. */
  runSync(feeds: readonly Value[]): readonly Value[];
  /**
   * Prepares a run for the dims of these feeds, and gives the place in memory to which each would be copied. A feed
   * that is its place isn't copied. A state's place is never overwritten, and they lie in the order of the inputs.
   */
  place(feeds: readonly Value[]): readonly Value[];
}

export interface AsyncRunner extends RunnerBase {
  /** Calls never overlap, and the feeds are copies. */
  run(feeds: readonly Value[]): Promise<readonly Value[]>;
}

export type Runner = SyncRunner | AsyncRunner;

export interface Loading {
  readonly options: LoadOptions;
  readonly download: Download;
  /** Records that a preferred choice was passed over. */
  note(code: ErrorCode, message: string): void;
}

export interface Backend<P extends Plan = Plan> {
  /** The files that prefetch() gets. */
  files(plan: P, options: LoadOptions): string[];
  /** If it can't run here, it frees what it made and rejects, at best before it downloads. The next one is tried. */
  start(plan: P, loading: Loading): Promise<Runner>;
}
