// The converter's files, as converter/disk.hpp describes them. No method throws.

/** The system's reason why something failed. It is empty after a success. */
export type Failure = string;

export type Status = { isLink?: boolean } & (
  | { kind: 'missing'; reason: string }
  | { kind: 'file' | 'folder' | 'other'; size: number; identity: string }
);

export interface Disk {
  isWindows: boolean;
  temporaryFolder: string;
  hostName: string;
  processId: number;
  isRunning(processId: number): boolean;
  pause(milliseconds: number): void;
  status(path: string): Status;
  list(folder: string): string[];
  read(path: string, offset: number, bytes: Uint8Array): Failure;
  write(path: string, bytes: Uint8Array): Failure;
  makeFolder(folder: string): Failure;
  rename(from: string, to: string): Failure;
  removeIfEmpty(folder: string): void;
  makeScratch(prefix: string): { folder: string; failure: Failure };
  removeScratch(folder: string): void;
  /** False if it is too late, since an interruption has come. */
  ignoreInterruptions(): boolean;
}

/** The folder of the files that were given as bytes. A model in it can name none of the disk's files. */
export const GIVEN = '<given>/';

/** Stands for "=" in the path of a constant, since the flag is split at its last one. */
export const EQUALS = '<equals>';

/** The same for all ways to spell a relative path, those of Windows included. */
function plainPath(path: string): string {
  const names: string[] = [];
  for (const name of path.split(/[\\/]/)) {
    if (name === '..') names.pop();
    else if (name !== '' && name !== '.') names.push(name);
  }
  return names.join('/');
}

declare const FileReaderSync: new () => { readAsArrayBuffer(blob: Blob): ArrayBuffer };

/** Adds the given files to a disk. A Blob is read piece by piece, which only a browser's worker can do. */
export function withGivenFiles(disk: Disk, given: Map<string, Uint8Array | Blob>): Disk {
  const byPlainPath = new Map(Array.from(given, ([path, file]) => [plainPath(path), file]));
  const find = (path: string) => given.get(path) ?? byPlainPath.get(plainPath(path));
  const onDisk = (path: string): string => path.replaceAll(EQUALS, '=');
  return {
    ...disk,
    status(path) {
      if (!path.startsWith(GIVEN)) return disk.status(onDisk(path));
      const file = find(path);
      if (!file) return { kind: 'missing', reason: 'it is not among the files that were given' };
      return { kind: 'file', size: file instanceof Blob ? file.size : file.length, identity: path };
    },
    read(path, offset, bytes) {
      const file = path.startsWith(GIVEN) && find(path);
      if (!file) return disk.read(onDisk(path), offset, bytes);
      try {
        const end = offset + bytes.length;
        bytes.set(
          file instanceof Blob
            ? new Uint8Array(new FileReaderSync().readAsArrayBuffer(file.slice(offset, end)))
            : file.subarray(offset, end),
        );
        return '';
      } catch (error) {
        return (error as Error).message;
      }
    },
  };
}
