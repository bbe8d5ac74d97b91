// Holds results to the lists in refusals/. A line there is `refused ID`, or `constant ID` for a case that passes only
// with --constant. A listed case that does better fails too, until its line is removed: so the lists only shrink.

import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

export function knownLimits(target) {
  const file = join(import.meta.dirname, 'refusals', `${target}.txt`);
  const text = existsSync(file) ? readFileSync(file, 'utf8') : '';
  return new Map(Array.from(text.matchAll(/^(refused|constant) (\S+)/gm), ([, result, id]) => [id, result]));
}

/** Why a case fails the run, if it does. In a set that the list doesn't know, any case may need --constant. */
export function complaint(id, { result, message }, limits) {
  const known = limits.get(id) ?? 'passed';
  if (result === known) return undefined;
  if (result === 'passed') return `passes now, but is listed as ${known}: remove its line`;
  if (result !== 'constant') return `${result}: ${message}`;
  const setIsKnown = limits.keys().some((other) => dirname(other) === dirname(id));
  return setIsKnown ? "passes with --constant, but isn't listed as constant" : undefined;
}
