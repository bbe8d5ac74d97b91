// `netkiln/webpack`. webpack follows the URLs in a converted folder by itself.

import { createWebpackPlugin } from 'unplugin';
import type { PluginOptions } from '../../types/plugin.d.ts';
import { modelLoader } from './plugin.ts';
import { Project } from './project.ts';

interface LoaderContext {
  loaders: { options?: { plugin?: unknown } }[];
  cacheable(flag: boolean): void;
}

export default createWebpackPlugin((options: PluginOptions | undefined = {}) => {
  const project = new Project(options, ['transformers']);
  return {
    ...modelLoader(project, options),
    webpack(compiler) {
      const logger = compiler.getInfrastructureLogger('netkiln');
      project.root = compiler.context;
      project.log = (line) => logger.info(line);

      // unplugin has just put its rule first. It would also take `?url`, and `new URL('./model.onnx', ...)`.
      Object.assign(compiler.options.module.rules[0], { resourceQuery: /^$/, dependency: { not: ['url'] } });

      const skipReading = (context: LoaderContext): string | undefined => {
        if (!context.loaders.some(({ options }) => options?.plugin === this)) return undefined;
        // webpack's own cache knows nothing of the options, or of whether the converted folder still exists.
        context.cacheable(false);
        // A loader gets its file as a string, which a large model doesn't fit.
        return '';
      };
      compiler.hooks.compilation.tap('netkiln', (compilation: object) => {
        const { readResource } = compiler.webpack.NormalModule.getCompilationHooks(compilation);
        readResource.for(undefined).tap({ name: 'netkiln', stage: -1 }, skipReading);
      });
    },
  };
});
