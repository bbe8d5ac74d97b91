// The signals that end a program. The compilers lead process groups of their own, so none of these reaches them.

import { constants } from 'node:os';

const isWindows = process.platform === 'win32';

export const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', isWindows ? 'SIGBREAK' : 'SIGQUIT'] as const;

/** A shell must see that the signal ended the program. Windows has only the status. */
export function endBy(signal: NodeJS.Signals): never {
  if (!isWindows) process.removeAllListeners(signal).kill(process.pid, signal);
  process.exit(128 + constants.signals[signal]);
}

/** For work inside another's program. A signal aborts the work, and then does what it would have done anyway. */
export async function interruptibly<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const interruption = new AbortController();
  let unhandled: NodeJS.Signals | undefined;
  const stopListening = (): void => {
    for (const name of SIGNALS) process.off(name, interrupt);
  };
  const interrupt = (name: NodeJS.Signals): void => {
    // Some listeners end the program only if they are alone, so this one comes first and leaves before they look.
    stopListening();
    if (process.listenerCount(name) === 0) unhandled = name;
    interruption.abort(new Error(`interrupted by ${name}`));
  };
  for (const name of SIGNALS) process.prependListener(name, interrupt);
  try {
    return await work(interruption.signal);
  } finally {
    stopListening();
    if (unhandled) endBy(unhandled);
  }
}
