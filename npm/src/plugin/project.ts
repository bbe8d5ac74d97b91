// From a model's path to its converted folder, whatever the bundler.

import { existsSync, realpathSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { ModelOptions, PluginOptions } from '../../types/plugin.d.ts';
import { convert } from '../node/index.ts';
import { interruptibly } from '../node/signals.ts';
import { find, store } from './cache.ts';
import { keyOf } from './key.ts';
import { MODEL_ID, sourcesOf, withAbsolutePaths } from './models.ts';

/** With these, convert() would write elsewhere, or give no folder. */
const NOT_FOR_PLUGINS = 'o output inspect toJson help version name externalData signal onProgress'.split(' ');

/** A conversion uses several cores and much memory, so there is one at a time. */
let queue: Promise<unknown> = Promise.resolve();

function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const result = queue.then(work);
  queue = result.catch(() => {});
  return result;
}

function nearestPackage(folder: string): string | undefined {
  if (existsSync(join(folder, 'package.json'))) return folder;
  return dirname(folder) === folder ? undefined : nearestPackage(dirname(folder));
}

export class Project {
  /** A bundler's part may replace these two, before the first model. */
  root = process.cwd();
  log = (line: string): void => console.error(`netkiln: ${line}`);
  readonly #options: PluginOptions;

  /** `lacking` names the options that this bundler can't serve. */
  constructor(options: PluginOptions, lacking: readonly string[] = []) {
    for (const given of [options, ...Object.values(options.models ?? {})]) {
      const wrong = [...NOT_FOR_PLUGINS, ...lacking].find((name) => (Reflect.get(given, name) ?? false) !== false);
      if (wrong)
        throw new TypeError(
          `netkiln: the plugin has no option '${wrong}'${lacking.includes(wrong) ? ' for this bundler' : ''}`,
        );
    }
    this.#options = options;
  }

  get cache(): string {
    const usual = () => join(nearestPackage(this.root) ?? this.root, 'node_modules/.cache/netkiln');
    return resolve(this.root, this.#options.cacheDir ?? usual());
  }

  nameOf(model: string): string {
    return relative(this.root, model).replaceAll('\\', '/');
  }

  /** Adds the files that were read to `sources`, also when it fails. */
  async folderOf(model: string, sources: Set<string>): Promise<string> {
    const { worker: _worker, ...options } = this.optionsOf(model);
    const absolute = withAbsolutePaths(options, this.root);
    const currentKey = async (): Promise<string> => {
      const files = await sourcesOf(model, absolute);
      for (const file of files) sources.add(file);
      return keyOf(files, options);
    };

    const convertAndStore = async (key: string): Promise<string | undefined> => {
      this.log(`converting ${this.nameOf(model)}`);
      const conversion = interruptibly((signal) => convert(model, { ...absolute, signal }));
      await Promise.allSettled([conversion]);
      // If a file has changed meanwhile, neither the result nor a refusal belongs to this key.
      if (key !== (await currentKey())) return undefined;
      const { files, summary } = await conversion;
      for (const warning of summary.warnings ?? []) this.log(`warning: ${this.nameOf(model)}: ${warning}`);
      return store(this.cache, key, files);
    };

    for (;;) {
      const key = await currentKey();
      const cached = () => find(this.cache, key);
      const folder = cached() ?? (await inTurn(async () => cached() ?? convertAndStore(key)));
      if (folder) return folder;
    }
  }

  optionsOf(model: string): ModelOptions {
    const { models = {}, cacheDir: _cacheDir, types: _types, transformers: _transformers, ...options } = this.#options;
    for (const [name, own] of Object.entries(models)) {
      const path = resolve(this.root, name);
      // A misspelt name would leave a model with the wrong options, and nobody the wiser.
      if (!MODEL_ID.test(name) || !existsSync(path)) {
        throw new Error(`the option 'models' names '${name}', but there is no model at ${path}`);
      }
      // These settle links, and the slashes and letter case of Windows.
      if (realpathSync.native(path) === realpathSync.native(model)) Object.assign(options, own);
    }
    return options;
  }
}
