// What the four bundlers share: a model is a module that exports all of its converted folder.

import { existsSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import type { UnpluginOptions } from 'unplugin';
import type { PluginOptions } from '../../types/plugin.d.ts';
import { writeDeclarations } from './declarations.ts';
import { MODEL_ID } from './models.ts';
import type { Project } from './project.ts';

const exportAll = (path: string): string => `export * from ${JSON.stringify(path.replaceAll('\\', '/'))};\n`;

/** `onFailure` learns which files a refused model has. */
export function modelLoader(
  project: Project,
  { types = true }: PluginOptions,
  onFailure?: (sources: Set<string>) => void,
): UnpluginOptions {
  return {
    name: 'netkiln',
    enforce: 'pre',
    load: {
      filter: { id: MODEL_ID },
      async handler(model) {
        // Other plugins' virtual modules have no such path.
        if (!isAbsolute(model)) return undefined;
        const sources = new Set([model]);
        const outcome = await project.folderOf(model, sources).catch((error: Error) => error);
        const failed = typeof outcome !== 'string';
        // A missing file is worth watching after a refusal. Otherwise Vite would take it for a broken import.
        for (const file of sources) if (failed || existsSync(file)) this.addWatchFile(file);
        if (failed) {
          onFailure?.(sources);
          const message = `cannot convert ${project.nameOf(model)}: ${outcome.message}`;
          // The plugin's own stack would only hide the message.
          this.error({ message, stack: '' });
          // webpack and esbuild go on after an error, and need a module.
          return `throw new Error(${JSON.stringify(message)});`;
        }
        const { worker = false } = project.optionsOf(model);
        try {
          if (types) writeDeclarations(model, outcome, worker);
        } catch (error) {
          this.warn(`cannot write the types of ${project.nameOf(model)}: ${(error as Error).message}`);
        }
        return exportAll(join(outcome, worker ? 'in-worker.js' : 'index.js')) + exportAll(join(outcome, 'image.js'));
      },
    },
  };
}
