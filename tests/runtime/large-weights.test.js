import { test } from 'node:test';
import { assertWideProducts } from './large-weights.js';

const BUILD = {
  name: 'tuned',
  backend: 'wasm',
  flags: ['--threads'],
  runs: { relaxed: {}, simd: { relaxedSimd: false }, threads: { threads: 2 } },
  checksKernels: true,
};

test('a large model multiplies 4-bit weights by 16-bit activations', () => assertWideProducts(BUILD));
