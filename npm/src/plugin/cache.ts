// Converted folders on disk, by key. A folder gets its name once it is whole, and never changes after that, so builds
// can share the cache with no lock, and an interrupted one leaves nothing that another would use.

import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import { removeFolder, rename } from '../node/disk.ts';

/** The id of the index.js of a folder in the cache. */
export const CONVERTED_ID = /[\\/]netkiln-[0-9a-f]{32}[\\/]index\.js$/;
/** The cache may lie among a user's files, and only these names are ever removed. */
const OUR_NAME = /^netkiln-[0-9a-f]{32}(-partial-\w{6})?$/;
const KEEP_UNUSED_MS = 30 * 24 * 3600 * 1000;

const folderOf = (cache: string, key: string): string => join(cache, `netkiln-${key}`);

function isWhole(folder: string): boolean {
  try {
    const { files } = JSON.parse(fs.readFileSync(join(folder, 'model.json'), 'utf8'));
    return files.every((name: string) => fs.existsSync(join(folder, name)));
  } catch {
    return false;
  }
}

export function find(cache: string, key: string): string | undefined {
  const folder = folderOf(cache, key);
  if (!fs.existsSync(folder)) return undefined;
  if (!isWhole(folder)) return void removeFolder(folder);
  try {
    fs.utimesSync(folder, new Date(), new Date());
  } catch {
    // A cache that can only be read still serves.
  }
  return folder;
}

function removeUnused(cache: string): void {
  for (const name of fs.readdirSync(cache).filter((name) => OUR_NAME.test(name))) {
    const used = fs.statSync(join(cache, name), { throwIfNoEntry: false })?.mtimeMs;
    if (used !== undefined && used < Date.now() - KEEP_UNUSED_MS) removeFolder(join(cache, name));
  }
}

export function store(cache: string, key: string, files: Record<string, Uint8Array>): string {
  const folder = folderOf(cache, key);
  fs.mkdirSync(cache, { recursive: true });
  removeUnused(cache);
  const partial = fs.mkdtempSync(`${folder}-partial-`);
  // A temporary folder is its owner's alone, so the one that stays is made inside it.
  const staged = join(partial, 'folder');
  try {
    for (const [name, bytes] of Object.entries(files)) {
      fs.mkdirSync(dirname(join(staged, name)), { recursive: true });
      fs.writeFileSync(join(staged, name), bytes, { flush: true });
    }
    rename(staged, folder);
  } catch (error) {
    // Another build may have stored the same conversion first.
    if (!isWhole(folder)) throw error;
  } finally {
    removeFolder(partial);
  }
  return folder;
}
