// Runs case folders on the reference evaluator, through the reference-cases program.

import { basename, join } from 'node:path';
import { BIN, forEachInParallel, runProgram } from '../support/convert.js';

const LINE = /^(pass|refused|WRONG|crashed) +(.+?)(?:: (.*))?$/gm;

function outcomeOf(verdict, message) {
  if (verdict === 'pass') return { result: message === 'with --constant' ? 'constant' : 'passed' };
  return { result: verdict.toLowerCase(), message };
}

/** Resolves to a map from each of `entries` to its `{ result, message }`. */
export async function runOnReference(entries) {
  const outcomes = new Map();
  await forEachInParallel([...Map.groupBy(entries, (entry) => entry.set).values()], async (members) => {
    const folders = members.map((entry) => entry.folder);
    const { stdout, stderr } = await runProgram(join(BIN, 'reference-cases'), folders);
    const lines = new Map(
      Array.from(stdout.matchAll(LINE), ([, verdict, name, message]) => [name, outcomeOf(verdict, message)]),
    );
    for (const entry of members) {
      outcomes.set(entry, lines.get(basename(entry.folder)) ?? { result: 'crashed', message: `no verdict: ${stderr}` });
    }
  });
  return outcomes;
}
