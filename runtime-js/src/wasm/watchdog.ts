// The caller of a threaded run spins inside wasm, where no event can tell it that a worker has died.

import type { ModelError } from '../../types/index.d.ts';
import { failure } from '../errors.ts';
import type { Kernels, Waiting } from './kernels.ts';

/** A worker may take this long over its slice, and further `SLOWEST` times as long as the run had taken before. */
const PATIENCE_MS = 5000;
const SLOWEST = 10;
/** Reports come far more often, so a longer gap means that the whole device slept. */
const LONGEST_GAP_MS = 100;

export interface Watchdog {
  readonly waiting: Waiting;
  /** The same kernels, whose runs throw if they wait for too long. */
  watch(kernels: Kernels): Kernels;
}

export function createWatchdog(onFailure: () => void): Watchdog {
  let failed: ModelError | undefined;
  let began = 0;
  let reported = 0;
  let left = 0;
  return {
    waiting(isNew) {
      const now = Date.now();
      left = isNew ? PATIENCE_MS + SLOWEST * Math.max(now - began, 0) : left - Math.min(now - reported, LONGEST_GAP_MS);
      reported = now;
      if (left > 0) return;
      failed = failure(
        'WORKER_FAILED',
        'A worker has stopped in the middle of a run. Release the model, and load it again',
      );
      onFailure();
      throw failed;
    },
    watch: (kernels) => ({
      ...kernels,
      run(heap, table, count) {
        // The slice may be half done, or its worker may still write, so nothing in the memory can be trusted again.
        if (failed) throw failed;
        began = Date.now();
        kernels.run(heap, table, count);
      },
    }),
  };
}
