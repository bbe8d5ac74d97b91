import type { Value } from '../tensor.ts';

const HALF = 2 ** 32;
const RUN = 2;

/** The feed that random operators hash, as graph/import/ops/random.hpp describes it. */
export function seedFeed(given: number | undefined): Value {
  const seed = given ?? Math.floor(Math.random() * Number.MAX_SAFE_INTEGER);
  return { data: Int32Array.of(seed % HALF, Math.floor(seed / HALF), 0, given === undefined ? 0 : 1), dims: [4] };
}

export function countRun({ data }: Value): void {
  (data as Int32Array)[RUN]++;
}
