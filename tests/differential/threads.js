// The build with threads. Few steps of a small graph are worth sharing, so this lifts the limit on their slices.

import { appendFileSync } from 'node:fs';
import { join } from 'node:path';
import { example, of } from '../operators/example.js';

/** A step is its kernel, its tiles, the most slices to make of them, and its arguments. */
function sliceEveryStep(stages) {
  for (const { steps, next } of stages) {
    for (const step of steps) step[2] = 256;
    for (const nested of [next.whenTrue, next.whenFalse, next.body]) sliceEveryStep(nested ?? []);
  }
}

export const THREADED_BUILD = {
  name: 'threads',
  backend: 'wasm',
  flags: ['--threads'],
  runs: {
    'node relaxed, 2 threads': { host: 'node', threads: 2 },
    'node simd, 3 threads': { host: 'node', threads: 3, relaxedSimd: false },
  },
  alter(folder) {
    const plan = 'FOLDER.manifest.backends.wasm';
    appendFileSync(join(folder, 'index.js'), `\n(${sliceEveryStep})([${plan}.prepare, ...${plan}.stages]);\n`);
  },
};

const matrix = (rows, columns, element) =>
  of(
    'float64',
    Array.from({ length: rows * columns }, (_, k) => element(Math.floor(k / columns), k % columns)),
    [rows, columns],
  );

/** Cases as in tests/cases, which `make test` has no time to convert with threads. */
export const THREADED_CASES = [
  example(
    'by Eigen links and runs on threads',
    'MatMul',
    {},
    [matrix(130, 24, (row) => row), matrix(24, 9, (_, column) => column)],
    matrix(130, 9, (row, column) => 24 * row * column),
  ),
];
