// Which imports are models, and which other files a conversion reads.

import { readdir, readFile } from 'node:fs/promises';
import { dirname, extname, isAbsolute, join, resolve } from 'node:path';
import type { ModelOptions } from '../../types/plugin.d.ts';
import { externalData } from './external-data.ts';

/** The kinds of model file. Each lists the files beside it that a model names. */
const FORMATS: Record<string, (model: Uint8Array) => string[]> = {
  onnx: (model) => externalData(model, 'model'),
};

/** An import with a query, such as `?url` or `?raw`, is the bundler's. */
export const MODEL_ID = new RegExp(`^[^?]*\\.(${Object.keys(FORMATS).join('|')})$`, 'i');

export const formatOf = (model: string): string => extname(model).slice(1).toLowerCase();

const isTensorFile = (value: unknown): value is string => typeof value === 'string' && /\.(pb|npy)$/.test(value);

/** The converter takes paths from the working folder, and a project's are from its root. */
export function withAbsolutePaths(options: ModelOptions, root: string): ModelOptions {
  const { constant, verify } = options;
  const absolute = { ...options, verify: verify && typeof verify === 'string' ? resolve(root, verify) : verify };
  if (constant?.constructor !== Object) return absolute;
  const values = Object.entries(constant).map(([name, it]) => [name, isTensorFile(it) ? resolve(root, it) : it]);
  return { ...absolute, constant: Object.fromEntries(values) };
}

async function withNamedFiles(file: string, namesIn: (bytes: Uint8Array) => string[]): Promise<string[]> {
  // The converter says best what is wrong with a file that can't be read, or with a name that leaves the folder.
  const names = await readFile(file).then(namesIn, () => []);
  const inside = names.filter((name) => !isAbsolute(name) && !/^\.\.[\\/]/.test(join(name)));
  return [file, ...inside.map((name) => join(dirname(file), name))];
}

/** Every file that decides the outcome, the model first. Some may be missing. `options` has absolute paths. */
export async function sourcesOf(model: string, { constant, verify }: ModelOptions): Promise<string[]> {
  const sources = await withNamedFiles(model, FORMATS[formatOf(model)]);
  for (const file of Object.values(constant ?? {}).filter(isTensorFile)) {
    const namesIn = (bytes: Uint8Array) => (file.endsWith('.pb') ? externalData(bytes, 'tensor') : []);
    sources.push(...(await withNamedFiles(file, namesIn)));
  }
  if (verify && typeof verify === 'string') {
    const entries = await readdir(verify, { recursive: true, withFileTypes: true }).catch(() => []);
    const files = entries.filter((entry) => !entry.isDirectory());
    sources.push(...files.map(({ parentPath, name }) => join(parentPath, name)).sort());
  }
  return sources;
}
