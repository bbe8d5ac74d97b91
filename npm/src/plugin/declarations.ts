// Writes model.onnx.d.ts beside model.onnx. TypeScript finds that name without allowArbitraryExtensions.

import { randomBytes } from 'node:crypto';
import { existsSync, lstatSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rename } from '../node/disk.ts';

const HEADER = '// Written by netkiln, which keeps this file up to date for as long as it starts with this line.';

export function writeDeclarations(model: string, folder: string, inWorker: boolean): void {
  const path = `${model}.d.ts`;
  // TypeScript prefers model.d.onnx.ts, which can only be the user's.
  if (model.split(/[\\/]/).includes('node_modules') || existsSync(model.replace(/\.\w+$/, '.d$&.ts'))) return;

  // They refer to nothing in the cache, so they can be committed.
  const [index, image, worker] = ['index', 'image', 'in-worker'].map((name) =>
    readFileSync(join(folder, `${name}.d.ts`), 'utf8'),
  );
  // index.d.ts ends with its functions, and in-worker.d.ts starts with an import from it.
  const entry = inWorker
    ? index.slice(0, index.indexOf('\nexport function load(')) + worker.slice(worker.indexOf('\n') + 1)
    : index;
  const text = [`${HEADER}\n`, entry, image].join('\n');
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
