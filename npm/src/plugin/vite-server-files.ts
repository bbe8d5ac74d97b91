// Vite's build for a server leaves out all assets, and gives them the URLs that a page would use. A model that runs on
// the server needs its files on disk, so this copies them to netkiln-KEY/ in the output.

import { readFileSync } from 'node:fs';
import { basename, dirname, join, posix } from 'node:path';
import { referencedFiles, replaceReferences } from '../references.ts';
import { CONVERTED_ID } from './cache.ts';

/** Stands for the path from a chunk up to the output folder, until the chunk has its place. */
const WAY_UP = '__NETKILN_PATH_FROM_THIS_CHUNK_TO_THE_OUTPUT_FOLDER__';

interface Emitter {
  emitFile(file: { type: 'asset'; fileName: string; source: Uint8Array }): string;
}

const outputPath = (index: string, name: string): string => `${basename(dirname(index))}/${name}`;

export const serverFiles = {
  name: 'netkiln:server-files',
  apply: 'build',
  enforce: 'pre',
  applyToEnvironment: ({ config }: { config: { consumer: string } }) => config.consumer === 'server',
  transform: {
    filter: { id: CONVERTED_ID },
    handler(script: string, id: string, options?: { ssr?: boolean }) {
      if (!options?.ssr || !CONVERTED_ID.test(id)) return undefined;
      const urlOf = (name: string) => `new URL(${WAY_UP} + '${outputPath(id, name)}', import.meta.url)`;
      return { code: replaceReferences(script, urlOf), map: { mappings: '' } };
    },
  },
  renderChunk(code: string, { fileName }: { fileName: string }) {
    if (!code.includes(WAY_UP)) return undefined;
    const path = `${posix.relative(posix.dirname(`/${fileName}`), '/') || '.'}/`;
    // The same length keeps the source map true.
    return { code: code.replaceAll(WAY_UP, JSON.stringify(path).padEnd(WAY_UP.length)), map: null };
  },
  generateBundle: {
    // This comes after Vite has dropped the assets.
    order: 'post',
    handler(this: Emitter, _output: unknown, bundle: Record<string, { moduleIds?: string[] }>) {
      const modules = new Set(Object.values(bundle).flatMap(({ moduleIds = [] }) => moduleIds));
      for (const index of [...modules].filter((id) => CONVERTED_ID.test(id))) {
        for (const name of referencedFiles(readFileSync(index, 'utf8'))) {
          const source = readFileSync(join(dirname(index), name));
          this.emitFile({ type: 'asset', fileName: outputPath(index, name), source });
        }
      }
    },
  },
};
