// What is compared, and on which networks.

import { cachedCases, casesIn } from './networks.ts';
import type { Backend, Contestant } from './protocol.ts';
import type { Rules } from './race.ts';

export const NETKILN = 'netkiln';
export const PLAIN_SIMD = 'netkiln without relaxed SIMD';
export const ORT = 'onnxruntime-web';
export const LITERT = 'LiteRT.js';
export const LIMIT = 'FMA limit';

export interface Suite extends Omit<Rules, 'seconds'> {
  readonly folders: (options: { cases?: string; softwareGpu: boolean }) => string[];
  readonly flags: readonly string[];
  readonly contestants: Readonly<Record<string, Contestant>>;
}

export const EIGHT = [
  'mobilenet_v2',
  'mobilenet_v3_small',
  'squeezenet1_1',
  'resnet18',
  'resnet50',
  'espcn',
  'transformer',
  'lstm',
];
/** Software rendering would take minutes over the others. */
const LIGHT = ['mobilenet_v2', 'squeezenet1_1'];

function pair(backend: Backend, threads = 1): Record<string, Contestant> {
  return { [NETKILN]: { engine: 'netkiln', backend, threads }, [ORT]: { engine: 'onnxruntime-web', backend, threads } };
}

const WASM = { flags: [], contestants: pair('wasm'), minimumRounds: 7, coldStarts: 3 };
const GPU = { minimumRounds: 3, coldStarts: 1 };

export const SUITES: Readonly<Record<string, Suite>> = {
  'one-thread': {
    ...WASM,
    folders: () => cachedCases('bench', EIGHT),
    contestants: {
      ...pair('wasm'),
      [PLAIN_SIMD]: { engine: 'netkiln', backend: 'wasm', threads: 1, relaxedSimd: false },
      [LITERT]: { engine: 'litert', backend: 'wasm', threads: 1 },
      [LIMIT]: { engine: 'fma-limit', backend: 'wasm', threads: 1 },
    },
  },
  'two-threads': {
    ...WASM,
    folders: () => cachedCases('bench', EIGHT),
    flags: ['--threads'],
    contestants: pair('wasm', 2),
    coldStarts: 1,
  },
  minilm: { ...WASM, folders: () => cachedCases('hub', ['minilm', 'minilm_quantized']), coldStarts: 1 },
  cases: { ...WASM, folders: ({ cases }) => (cases ? casesIn(cases) : []) },
  webgl: {
    ...GPU,
    folders: () => cachedCases('bench', ['mobilenet_v2', 'resnet18']),
    flags: ['--backend', 'webgl'],
    contestants: pair('webgl'),
  },
  webgpu: {
    ...GPU,
    folders: ({ softwareGpu }) => cachedCases('bench', softwareGpu ? LIGHT : EIGHT),
    flags: ['--backend', 'webgpu'],
    contestants: pair('webgpu'),
  },
};
