// Builds whose relaxed dot products behave as other engines' do. See engines.hpp.

import { join } from 'node:path';

export const EMULATING_EMXX = join(import.meta.dirname, 'emulating-em++');

export const ENGINE_BUILDS = ['X86', 'Vnni', 'Arm'].map((engine) => ({
  name: `as on ${engine}`,
  backend: 'wasm',
  flags: [],
  env: { NETKILN_EMXX: EMULATING_EMXX, ENGINE: engine },
  runs: { 'node relaxed': { host: 'node' } },
}));
