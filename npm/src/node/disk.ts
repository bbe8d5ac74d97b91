import { randomBytes } from 'node:crypto';
import * as fs from 'node:fs';
import { constants, hostname, tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { getSystemErrorMap } from 'node:util';
import type { Disk, Failure } from '../disk.ts';

/** Where Node's words are not the C library's. */
const REASONS: Record<number, string> = {
  [-constants.errno.EBUSY]: 'Device or resource busy',
  [-constants.errno.EDQUOT]: 'Disk quota exceeded',
  [-constants.errno.EEXIST]: 'File exists',
  [-constants.errno.EIO]: 'Input/output error',
  [-constants.errno.EISDIR]: 'Is a directory',
  [-constants.errno.ELOOP]: 'Too many levels of symbolic links',
  [-constants.errno.ENAMETOOLONG]: 'File name too long',
  [-constants.errno.EXDEV]: 'Invalid cross-device link',
};

/** Worded as the C library does it, so that the messages are the native program's. */
export function reasonOf(error: unknown): string {
  const { errno = 0, message } = error as NodeJS.ErrnoException;
  const reason = REASONS[errno] ?? getSystemErrorMap().get(errno)?.[1] ?? message;
  return reason.replace(/^./, (letter) => letter.toUpperCase());
}

function attempt(work: () => unknown): Failure {
  try {
    work();
    return '';
  } catch (error) {
    return reasonOf(error);
  }
}

/** On Windows, a scanner or a process that has just ended may hold a file for a moment. */
export function removeFolder(folder: string): void {
  attempt(() => fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
}

function pause(milliseconds: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, milliseconds);
}

function isRunning(processId: number): boolean {
  try {
    return process.kill(processId, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}

/** The waits between attempts, in milliseconds. */
const RENAME_PAUSES = [10, 20, 40, 80, 160, 320, 640];

/** On Windows, a scanner may hold a new file for a moment, and then neither it nor its folder can be moved. */
export function rename(from: string, to: string): void {
  for (const milliseconds of process.platform === 'win32' ? RENAME_PAUSES : []) {
    try {
      fs.renameSync(from, to);
      return;
    } catch (error) {
      if (!['EPERM', 'EACCES', 'EBUSY'].includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
      pause(milliseconds);
    }
  }
  fs.renameSync(from, to);
}

function read(path: string, offset: number, bytes: Uint8Array): void {
  const file = fs.openSync(path, 'r');
  try {
    for (let done = 0; done < bytes.length; ) {
      const count = fs.readSync(file, bytes.subarray(done, done + 2 ** 30), { position: offset + done });
      if (count === 0) throw new Error('it has become shorter');
      done += count;
    }
  } finally {
    fs.closeSync(file);
  }
}

/** `onScratch` learns of each scratch folder before it exists, so that none can be left behind. */
export function localDisk(onScratch: (folder: string) => void, ignoreInterruptions: () => boolean): Disk {
  return {
    isWindows: process.platform === 'win32',
    temporaryFolder: resolve(tmpdir()),
    hostName: hostname(),
    processId: process.pid,
    isRunning,
    pause,
    status(path) {
      let isLink = false;
      try {
        isLink = fs.lstatSync(path).isSymbolicLink();
        const found = fs.statSync(path, { bigint: true });
        const kind = found.isFile() ? 'file' : found.isDirectory() ? 'folder' : 'other';
        return { kind, isLink, size: Number(found.size), identity: `${found.dev}:${found.ino}` };
      } catch (error) {
        return { kind: 'missing', isLink, reason: reasonOf(error) };
      }
    },
    list(folder) {
      try {
        return fs.readdirSync(folder);
      } catch {
        return [];
      }
    },
    read: (path, offset, bytes) => attempt(() => read(path, offset, bytes)),
    write: (path, bytes) => attempt(() => fs.writeFileSync(path, bytes)),
    makeFolder: (folder) => attempt(() => fs.mkdirSync(folder, { recursive: true })),
    rename: (from, to) => attempt(() => rename(from, to)),
    removeIfEmpty: (folder) => void attempt(() => fs.rmdirSync(folder)),
    makeScratch(prefix) {
      const folder = prefix + randomBytes(3).toString('hex');
      onScratch(resolve(folder));
      return { folder, failure: attempt(() => fs.mkdirSync(folder, { mode: 0o700 })) };
    },
    removeScratch: removeFolder,
    ignoreInterruptions,
  };
}
