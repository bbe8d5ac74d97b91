// Writes model.onnx.d.ts beside model.onnx. TypeScript finds that name without allowArbitraryExtensions.

import { randomBytes } from 'node:crypto';
import { existsSync, lstatSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rename } from '../node/disk.ts';

const HEADER = '// Written by netkiln, which keeps this file up to date for as long as it starts with this line.';

export function writeDeclarations(model: string, folder: string): void {
  const path = `${model}.d.ts`;
  // TypeScript prefers model.d.onnx.ts, which can only be the user's.
  if (model.split(/[\\/]/).includes('node_modules') || existsSync(model.replace(/\.\w+$/, '.d$&.ts'))) return;

  // They refer to nothing in the cache, so they can be committed.
  const parts = ['index.d.ts', 'image.d.ts'].map((name) => readFileSync(join(folder, name), 'utf8'));
  const text = [`${HEADER}\n`, ...parts].join('\n');
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (found) {
    // Git on Windows changes line ends.
    const old = found.isFile() ? readFileSync(path, 'utf8').replaceAll('\r\n', '\n') : '';
    if (!old.startsWith(HEADER) || old === text) return;
  }

  // A file that was cut off before its header would pass for the user's.
  const partial = `${path}.${randomBytes(3).toString('hex')}.tmp`;
  try {
    writeFileSync(partial, text);
    rename(partial, path);
  } finally {
    rmSync(partial, { force: true });
  }
}
