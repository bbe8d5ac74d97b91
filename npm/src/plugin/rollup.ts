// `netkiln/rollup`.

import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createRollupPlugin } from 'unplugin';
import type { PluginOptions } from '../../types/plugin.d.ts';
import { replaceReferences } from '../references.ts';
import { CONVERTED_ID } from './cache.ts';
import { modelLoader } from './plugin.ts';
import { Project } from './project.ts';

export default createRollupPlugin((options: PluginOptions | undefined = {}) => ({
  ...modelLoader(new Project(options, ['worker', 'transformers']), options),
  transform: {
    filter: { id: CONVERTED_ID },
    handler(script, id) {
      const code = replaceReferences(script, (name) => {
        const reference = this.emitFile({ type: 'asset', name, source: readFileSync(join(dirname(id), name)) });
        return `new URL(import.meta.ROLLUP_FILE_URL_${reference})`;
      });
      return { code, map: { mappings: '' } };
    },
  },
}));
