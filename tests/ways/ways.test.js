// Every way of multiplying 8-bit integers, on any machine. tests/differential runs generated graphs on the same builds.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import cases from '../cases/byte-kernels.js';
import { assertWideProducts } from '../runtime/large-weights.js';
import { outputOf, ROOT, scratchFolder } from '../support/convert.js';
import { describeCases } from '../support/describe-cases.js';
import '../support/dirty-memory.js';
import { EMULATING_EMXX, ENGINE_BUILDS } from './builds.js';

const WAYS = ['Wide', 'Pairs', 'Quads'];

for (const [engine, expected] of Object.entries({
  X86: { any: 'Wide', small: 'Pairs', flip: 0 },
  Vnni: { any: 'Quads', small: 'Quads', flip: 0 },
  Arm: { any: 'Quads', small: 'Quads', flip: 128 },
})) {
  test(`the probe finds the fastest exact way on ${engine}`, async () => {
    const file = join(scratchFolder(), 'probe.wasm');
    const flags = ['-std=c++20', '-O1', '-msimd128', '-mrelaxed-simd', '--no-entry', '-I', ROOT];
    await outputOf(EMULATING_EMXX, [join(import.meta.dirname, 'probe.cpp'), '-o', file, ...flags], {
      env: { ...process.env, ENGINE: engine },
    });
    const { way, flip } = (await WebAssembly.instantiate(readFileSync(file))).instance.exports;
    assert.deepEqual({ any: WAYS[way(0)], small: WAYS[way(1)], flip: flip(1) }, expected);
  });
}

for (const build of ENGINE_BUILDS)
  test(`16-bit activations as two planes of bytes on ${build.name}`, () => assertWideProducts(build));

describeCases(cases, ENGINE_BUILDS);
