// The processes that a program has started, as Linux lists them in /proc.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';

/** A compiler that was left running would go on for several times as long as this. */
const MOST_MS_TO_END = 1000;

/** The text of a process's file, which is empty once the process has gone. */
function about(pid, file) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

export const commandOf = (pid) => about(pid, 'cmdline');

/** Throws if the process has gone, so that nothing waits for its children for ever. */
export const childrenOf = (pid) => readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').match(/\d+/g) ?? [];

/** A zombie has ended, and only waits for its parent to notice. */
const isAlive = (pid) => /^State:\s+[^\sZ]/m.test(about(pid, 'status'));

/** Allows the processes a moment to end, since a program that exits can't wait for those that it has killed. */
export async function assertGone(pids, mostMs = MOST_MS_TO_END) {
  const deadline = performance.now() + mostMs;
  while (pids.some(isAlive) && performance.now() < deadline) await setTimeout(10);
  assert.deepEqual(pids.filter(isAlive), []);
}
