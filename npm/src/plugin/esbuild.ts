// `netkiln/esbuild`. The files of a converted folder go through esbuild's own `file` loader.

import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { BuildOptions, PluginBuild } from 'esbuild';
import { createEsbuildPlugin } from 'unplugin';
import type { PluginOptions } from '../../types/plugin.d.ts';
import { referencedFiles, replaceReferences } from '../references.ts';
import { CONVERTED_ID } from './cache.ts';
import { MODEL_ID } from './models.ts';
import { modelLoader } from './plugin.ts';
import { Project } from './project.ts';

/** The loader gives paths from the bundle, whose own URL each kind of output finds in another way. */
function bundleUrl({ format, platform = 'browser' }: BuildOptions): string {
  if (format === 'esm' || (!format && platform === 'neutral')) return 'import.meta.url';
  if (platform === 'node') return "require('node:url').pathToFileURL(__filename)";
  return 'globalThis.document?.currentScript?.src || globalThis.location?.href';
}

function emitFiles(build: PluginBuild): void {
  const files = new Set<string>();
  build.onLoad({ filter: CONVERTED_ID }, async ({ path }) => {
    const script = await readFile(path, 'utf8');
    const names = referencedFiles(script);
    if (names.length === 0) return undefined;
    for (const name of names) files.add(join(dirname(path), name));
    const lines = [
      ...names.map((name, k) => `import NETKILN_FILE_${k} from './${name}';`),
      `const NETKILN_BASE = ${bundleUrl(build.initialOptions)};`,
      replaceReferences(script, (name) => `new URL(NETKILN_FILE_${names.indexOf(name)}, NETKILN_BASE)`),
    ];
    return { contents: lines.join('\n') };
  });
  build.onLoad({ filter: /netkiln-[0-9a-f]+[\\/]/ }, async ({ path }) =>
    files.has(path) ? { contents: await readFile(path), loader: 'file' } : undefined,
  );
}

export default createEsbuildPlugin((options: PluginOptions | undefined = {}) => {
  const project = new Project(options, ['worker', 'transformers']);
  return {
    ...modelLoader(project, options),
    esbuild: {
      onLoadFilter: MODEL_ID,
      setup(build) {
        const { absWorkingDir = process.cwd(), logLevel } = build.initialOptions;
        project.root = absWorkingDir;
        if (logLevel === 'silent' || logLevel === 'error') project.log = () => {};
        emitFiles(build);
      },
    },
  };
});
