// What the tests of the command line share.

import assert from 'node:assert/strict';
import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { convertModel, scratchFolder } from '../support/convert.js';

/** y = relu(x * scale), for any batch. */
export const SCALED = {
  inputs: [
    { name: 'x', type: 'float32', dims: ['batch', 3] },
    { name: 'scale', type: 'float32', dims: [] },
  ],
  nodes: [
    { op: 'Mul', name: 'times', inputs: ['x', 'scale'], outputs: ['product'] },
    { op: 'Relu', name: 'positive', inputs: ['product'], outputs: ['y'] },
  ],
  outputs: ['y'],
};

export async function assertFails(args, status, message, options) {
  const outcome = await convertModel(args, options);
  assert.match(outcome.stderr, message);
  assert.deepEqual([outcome.status, outcome.stdout], [status, '']);
}

/** A folder with a copy of an earlier conversion, a file of the user's, and the place for temporary files. */
export function projectWith(earlier) {
  const root = scratchFolder();
  const [out, tmp] = [join(root, 'out'), join(root, 'tmp')];
  cpSync(earlier, out, { recursive: true });
  mkdirSync(tmp);
  writeFileSync(join(out, 'notes.txt'), 'mine');
  return { root, out, tmp };
}
