// Which imports are models, and which other files a conversion reads.

import { existsSync } from 'node:fs';
import { readdir, readFile, realpath } from 'node:fs/promises';
import { dirname, extname, isAbsolute, join, resolve } from 'node:path';
import type { ModelOptions } from '../../types/plugin.d.ts';
import { externalData } from './external-data.ts';

/** The kinds of model file. Each lists the files beside it that a model names. */
const FORMATS: Record<string, (model: Uint8Array) => string[]> = {
  onnx: (model) => externalData(model, 'model'),
  tflite: () => [],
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

const withTensorData = (file: string): Promise<string[]> =>
  withNamedFiles(file, (bytes) => (file.endsWith('.pb') ? externalData(bytes, 'tensor') : []));

/** What converter/samples.cpp reads for --verify. The folder may hold much else, such as the types of the model. */
async function testDataIn(folder: string): Promise<string[]> {
  const names = (await readdir(folder).catch(() => [])).filter((name) => name.startsWith('test_data_set_'));
  const sets = names.sort().map((name) => join(folder, name));
  const isSet = existsSync(join(folder, 'output_0.pb'));
  const files = [join(isSet ? await realpath(`${folder}/..`) : folder, 'data.json')];
  for (const set of isSet ? [...sets, folder] : sets) {
    for (const kind of ['input', 'output']) {
      // The first file that is missing counts too, since it marks where its list ends.
      for (let k = 0, found = true; found; k++) {
        const file = join(set, `${kind}_${k}.pb`);
        files.push(...(await withTensorData(file)));
        found = existsSync(file);
      }
    }
  }
  return files;
}

/** Every file that decides the outcome, the model first. Some may be missing. `options` has absolute paths. */
export async function sourcesOf(model: string, { constant, verify }: ModelOptions): Promise<string[]> {
  const sources = await withNamedFiles(model, FORMATS[formatOf(model)]);
  for (const file of Object.values(constant ?? {}).filter(isTensorFile)) sources.push(...(await withTensorData(file)));
  if (verify && typeof verify === 'string') sources.push(...(await testDataIn(verify)));
  return sources;
}
