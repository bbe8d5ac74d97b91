// What the checks on models from Hugging Face share. BACKENDS narrows them.

import { execFileSync } from 'node:child_process';
import { readdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { convert, ROOT } from '../support/convert.js';
import { openModel } from '../support/session.js';
import { longs } from '../support/tensors.js';

export const BACKENDS = (process.env.BACKENDS || 'wasm,webgl,webgpu').split(',');

export const AS_DECODER = ['--state', 'past_key_values.*=present.*', '--last', 'logits'];

/** A batch of one sequence of integers, such as tokens. */
export const row = (values) => longs([1, values.length], values);

/** The folder of a set of cases, which are downloaded and exported now if they haven't been yet. */
export const modelSet = (set) =>
  execFileSync(join(ROOT, 'scripts/models'), [set], { encoding: 'utf8', stdio: ['ignore', 'pipe', 2] }).trim();

/** Converts once, and calls `check(outputs, run)` for each data set. Resolves to the bytes of the weights. */
export async function checkRuns({ model: file, runs }, backend, flags, check) {
  const folder = await convert(file, ['--backend', backend, ...flags]);
  const model = await openModel(folder, { backend, host: backend === 'wasm' ? 'node' : 'chromium' });
  try {
    for (const run of runs) check(await model.run(run.feeds), run);
    const weights = readdirSync(folder).filter((name) => name.endsWith('weights.bin'));
    return weights.reduce((bytes, name) => bytes + statSync(join(folder, name)).size, 0);
  } finally {
    await model.release();
    rmSync(folder, { recursive: true });
  }
}
