// Finds the cases below a folder, and chooses which of them run.

import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join, resolve } from 'node:path';
import { crc32 } from 'node:zlib';
import { scratchFolder } from '../support/convert.js';
import { modelIn } from '../support/test-data.js';

const LARGEST_UNSAMPLED_SET = 64;

function caseFolders(path) {
  if (path.endsWith('.tar.xz')) {
    const unpacked = join(scratchFolder(), basename(path, '.tar.xz'));
    mkdirSync(unpacked);
    execFileSync('cmake', ['-E', 'tar', 'xf', path], { cwd: unpacked });
    return caseFolders(unpacked);
  }
  if (!statSync(path).isDirectory()) return [];
  if (modelIn(path)) return [path];
  return readdirSync(path)
    .sort()
    .flatMap((name) => caseFolders(join(path, name)));
}

/**
 * Gives `{ id, set, folder, sampled }` for each case. Its set is the folder that holds it, and its id is `set/name`.
 * The sample is all of a small set and a 24th of a large one, chosen by name so that it stays the same.
 */
export function findCases(root) {
  const sets = Map.groupBy(caseFolders(resolve(root)), (folder) => basename(dirname(folder)));
  return [...sets].flatMap(([set, folders]) =>
    folders.map((folder) => ({
      id: `${set}/${basename(folder)}`,
      set,
      folder,
      sampled: folders.length <= LARGEST_UNSAMPLED_SET || crc32(basename(folder)) % 24 === 0,
    })),
  );
}
