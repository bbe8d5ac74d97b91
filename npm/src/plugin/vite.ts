// `netkiln/vite`. Vite follows the URLs in a converted folder by itself, except in a build for a server.

import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { createVitePlugin } from 'unplugin';
import type { PluginOptions } from '../../types/plugin.d.ts';
import { modelLoader } from './plugin.ts';
import { Project } from './project.ts';
import { serverFiles } from './vite-server-files.ts';

interface Config {
  root: string;
  logger: { info(line: string): void };
  server: { fs: { allow: string[] } };
}

interface DevServer {
  watcher: { on(event: 'all', listener: (event: string, path: string) => void): unknown };
  ws: { send(message: { type: 'full-reload' }): void };
}

export default function netkiln(options: PluginOptions = {}) {
  const project = new Project(options);
  /** The files of models that were refused. Vite reloads only for modules that it could load. */
  const refused = new Set<string>();
  const loader = createVitePlugin(() =>
    modelLoader(project, options, (sources) => {
      for (const file of sources) refused.add(resolve(file));
    }),
  );

  const standIn = fileURLToPath(new URL('./onnxruntime.js', import.meta.url));
  const alias: Record<string, string> = options.transformers ? { 'onnxruntime-web/webgpu': standIn } : {};

  const setup = {
    name: 'netkiln:setup',
    // In a build, each worker is bundled apart, with plugins of its own.
    config: () => ({ worker: { plugins: () => [loader()] }, resolve: { alias } }),
    configResolved({ root, logger, server }: Config) {
      project.root = resolve(root);
      project.log = (line) => logger.info(`netkiln: ${line}`);
      server.fs.allow.push(project.cache.replaceAll('\\', '/'));
    },
    configureServer({ watcher, ws }: DevServer) {
      watcher.on('all', (_, path) => {
        if (refused.delete(resolve(path))) ws.send({ type: 'full-reload' });
      });
    },
  };
  return [setup, loader(), serverFiles];
}
