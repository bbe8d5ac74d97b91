// The user's files: getting them from a drop or a dialog, and telling the model from its data.

import { messageOf } from '../runtime-js/src/errors.ts';

export interface GivenFile {
  /** From where it was dropped or chosen, with forward slashes. */
  path: string;
  data: File;
}

export interface Model {
  file: File;
  /** The files that it may name, by their paths from its own folder. */
  externalData: GivenFile[];
}

/** Leaves out a folder's hidden files, as a drop does. */
export const chosenFiles = (files: Iterable<File>): GivenFile[] =>
  Array.from(files, (data) => ({ path: data.webkitRelativePath || data.name, data })).filter(
    ({ path }) => !path.includes('/.'),
  );

async function filesBelow(entry: FileSystemEntry): Promise<GivenFile[]> {
  if (entry.isFile) {
    const data = await new Promise<File>((done, fail) => (entry as FileSystemFileEntry).file(done, fail));
    return [{ path: entry.fullPath.slice(1), data }];
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const files: GivenFile[][] = [];
  // A folder is listed in batches, of which the last is empty.
  for (;;) {
    const batch = await new Promise<FileSystemEntry[]>((done, fail) => reader.readEntries(done, fail));
    if (batch.length === 0) return files.flat();
    files.push(...(await Promise.all(batch.filter(({ name }) => !name.startsWith('.')).map(filesBelow))));
  }
}

export async function droppedFiles({ items }: DataTransfer): Promise<GivenFile[]> {
  const found = Array.from(items, (item) => {
    // What isn't on a disk has no entry.
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry ? filesBelow(entry) : chosenFiles(file ? [file] : []);
  });
  return (await Promise.all(found)).flat();
}

export async function sampleFile(name: string): Promise<GivenFile[]> {
  const response = await fetch(`samples/${name}`);
  if (!response.ok) throw new Error(`cannot download ${name}: HTTP status ${response.status}`);
  return chosenFiles([new File([await response.blob()], name)]);
}

/** A model's folder often has other JSON files, such as a tokenizer's, whose words may include "nodes". */
async function isModel({ path, data }: GivenFile): Promise<boolean> {
  if (/\.(onnx|tflite)$/i.test(path)) return true;
  return /\.json$/i.test(path) && /"(nodes|constants)"\s*:\s*\[|"opset"\s*:/.test(await data.slice(0, 1e6).text());
}

export async function modelsAmong(files: GivenFile[]): Promise<GivenFile[]> {
  const verdicts = await Promise.all(files.map(isModel));
  return files.filter((_, k) => verdicts[k]).sort((a, b) => a.path.localeCompare(b.path));
}

/** The converter names only the first file that it misses. */
export const missingFile = (error: unknown): string | undefined =>
  /cannot read (.+): it is not among the files that were given/.exec(messageOf(error))?.[1];

const folderOf = ({ path, data }: GivenFile): string => path.slice(0, -data.name.length);

export function withItsData(chosen: GivenFile, files: GivenFile[]): Model {
  const folder = folderOf(chosen);
  const externalData = files
    .filter((file) => file !== chosen && file.path.startsWith(folder))
    .map(({ path, data }) => ({ path: path.slice(folder.length), data }));
  return { file: chosen.data, externalData };
}

/**
 * Gives paths to the files that were added for a model's `missing` one. A dialog doesn't tell where they were, so
 * an `a.npy` that answers for `weights/a.npy` goes into `weights`, and takes its companions along.
 */
export function placed(added: GivenFile[], chosen: GivenFile, missing: string): GivenFile[] {
  const answer = added.find(({ path }) => `/${missing}`.endsWith(`/${path}`));
  const folder = folderOf(chosen) + (answer ? missing.slice(0, -answer.path.length) : '');
  return added.map(({ path, data }) => ({ path: folder + path, data }));
}
