// Writing files for a test, and reading back what it left.

import { chmodSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { scratchFolder } from './convert.js';

/** `files` has the contents by their paths below `root`. */
export function write(root, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
}

/** Everything below a folder, hidden entries too. */
export function snapshot(folder) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).map((entry) => {
    const path = join(entry.parentPath, entry.name);
    return [relative(folder, path), entry.isFile() ? readFileSync(path, 'latin1') : null];
  });
  return Object.fromEntries(entries);
}

/** Writes a shell script to stand in for a tool, and returns its path. */
export function mockTool(name, script) {
  const path = join(scratchFolder(), name);
  writeFileSync(path, `#!/bin/sh\n${script}\n`);
  chmodSync(path, 0o755);
  return path;
}
