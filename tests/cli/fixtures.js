// What the tests of the command line share.

import assert from 'node:assert/strict';
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join, relative } from 'node:path';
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

export const withSettings = (settings) => ({ env: { ...process.env, ...settings } });

/** Resolves to the JSON summary of a run that must succeed. */
export async function summaryOf(args, options) {
  const { status, stdout, stderr } = await convertModel([...args, '--json'], options);
  assert.deepEqual({ status, stderr }, { status: 0, stderr: '' });
  return JSON.parse(stdout);
}

export async function assertFails(args, status, message, options) {
  const outcome = await convertModel(args, options);
  assert.match(outcome.stderr, message);
  assert.deepEqual([outcome.status, outcome.stdout], [status, '']);
}

/** Everything below a folder, hidden entries too. */
export function snapshot(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    return [relative(folder, path), entry.isFile() ? readFileSync(path, 'latin1') : null];
  });
  return Object.fromEntries(entries);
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

/** Writes a shell script to stand in for a tool, and returns its path. */
export function mockTool(name, script) {
  const path = join(scratchFolder(), name);
  writeFileSync(path, `#!/bin/sh\n${script}\n`);
  chmodSync(path, 0o755);
  return path;
}
