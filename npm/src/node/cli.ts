#!/usr/bin/env node
// convert-model, as the npm package has it.

import { reasonOf } from './disk.ts';
import { endBy, SIGNALS } from './signals.ts';
import { supervise } from './supervisor.ts';

const ERASE_LINE = '\r\x1b[K';

const interruption = new AbortController();
for (const name of SIGNALS) process.on(name, () => interruption.abort(name));

/** Progress is one line on a terminal, which is erased at the end. */
let eraser = '';
function show({ activity }: { activity: string }): void {
  if (!process.stderr.isTTY) return;
  eraser = ERASE_LINE;
  process.stderr.write(`${eraser}${activity}...`);
}

const request = { arguments: process.argv.slice(2), isCommandLine: true, given: new Map() };
try {
  const { status, output, errors } = await supervise(request, { signal: interruption.signal, onProgress: show });
  process.exitCode = status;
  process.stderr.write(Buffer.concat([Buffer.from(eraser), errors]));
  process.stdout.on('error', (error) => {
    process.stderr.write(`convert-model: cannot print the summary: ${reasonOf(error)}\n`);
    process.exitCode = 1;
  });
  if (output.length > 0) process.stdout.write(output);
} catch (error) {
  if (!interruption.signal.aborted) throw error;
  endBy(interruption.signal.reason);
}
