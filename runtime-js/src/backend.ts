// What a back end gives the shared runtime, and what it gets. To add one, list it in index.ts and CMakeLists.txt.

import type { ErrorCode, Feed, LoadOptions, ProfileEntry } from '../types/index.d.ts';
import type { Download } from './download.ts';
import type { CheckedFeeds } from './feeds.ts';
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

/** The states of a model on a GPU. Each is known by its position among the states. */
export interface StateStore {
  /** Makes the latest run's outputs the states. */
  commit(): void;
  reset(): void;
  download(state: number): Promise<Value>;
}

export interface AsyncRunner extends RunnerBase {
  readonly device?: GPUDevice;
  readonly states: StateStore;
  /** Whether it reads a feed where it lies, and not from its `data`. */
  takes(feed: Feed): boolean;
  /** Copies what the caller may change once run() has returned. The copies last until `use` has settled. */
  capture<T>(feeds: CheckedFeeds, use: (copies: CheckedFeeds) => Promise<T>): Promise<T>;
  /**
   * Calls never overlap. A state that is to be as it was kept has no `data`. Only the outputs at the positions `wanted`
   * get theirs, which by default are all but the states.
   */
  run(feeds: readonly Value[], wanted?: readonly number[]): Promise<readonly Value[]>;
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
