// What is compared, and on which networks.

import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { cachedCases, casesIn } from './networks.ts';
import type { Backend, Contestant, Step } from './protocol.ts';
import type { Rules } from './race.ts';

export const NETKILN = 'netkiln';
export const PLAIN_SIMD = 'netkiln without relaxed SIMD';
export const FLOAT32 = 'netkiln in float32';
export const PLAIN_FLOAT32 = 'netkiln in float32 without relaxed SIMD';
export const ORT = 'onnxruntime-web';
export const LITERT = 'LiteRT.js';
export const WLLAMA = 'wllama';
export const TRANSFORMERS = 'Transformers.js on netkiln';
export const LIMIT = 'FMA limit';

/** One race, and so one row of a table. */
export interface Entry {
  readonly name: string;
  readonly folder: string;
  /** The case of the float32 network behind a quantised one. */
  readonly original?: string;
  /** Flags that make netkiln quantise the case, and how far its outputs may then be from the case's. */
  readonly quantise?: { readonly flags: readonly string[]; readonly toleranceOfMax: number };
  readonly step?: Step;
  /** The folder with the same language model for wllama. */
  readonly gguf?: string;
}

export interface Suite extends Omit<Rules, 'seconds'> {
  readonly entries: (options: { cases?: string; softwareGpu: boolean }) => Entry[];
  readonly flags: readonly string[];
  readonly contestants: Readonly<Record<string, Contestant>>;
  /** These join each race with the entry's `original`. */
  readonly onOriginal?: Readonly<Record<string, Contestant>>;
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

const entryOf = (folder: string): Entry => ({ name: basename(folder), folder });
const exported = (names: readonly string[]) => cachedCases('bench', names).map(entryOf);

function quantisedEntries(): Entry[] {
  const [minilm, minilmQuantised] = cachedCases('hub', ['minilm', 'minilm_quantized']);
  const [mobilenet, resnet] = cachedCases('bench', ['mobilenet_v2', 'resnet50']);
  const [mobilenetQdq, resnetQdq] = cachedCases('quantised', ['mobilenet_v2_qdq', 'resnet50_qdq']);
  // This tolerance only keeps a broken run from being timed. tests/hub checks how close the embeddings are.
  const quantise = { flags: ['--weights', 'int8', '--activations', 'int8'], toleranceOfMax: 0.12 };
  return [
    { ...entryOf(minilmQuantised), original: minilm },
    { ...entryOf(mobilenetQdq), original: mobilenet },
    { ...entryOf(resnetQdq), original: resnet },
    { name: 'minilm_int8', folder: minilm, original: minilm, quantise },
  ];
}

const PROMPT_TOKENS = 128;

function languageEntries(): Entry[] {
  const [int4, int8, text] = cachedCases('language', ['smollm2_int4', 'smollm2_int8', 'text.json']);
  const [genai, gpt2] = cachedCases('generative', ['smollm2_genai', 'gpt2']);
  const [gguf] = cachedCases('gguf', ['.']);
  const tokens: number[] = JSON.parse(readFileSync(text, 'utf8')).passages.flat();
  const steps = {
    prompt: { tokens: tokens.slice(0, PROMPT_TOKENS), past: 0 },
    next: { tokens, past: PROMPT_TOKENS },
    at_1000: { tokens, past: 1000 },
  };
  return [int4, genai, int8, gpt2].flatMap((folder) =>
    Object.entries(steps).map(([name, step]) => ({
      name: `${basename(folder)}/${name}`,
      folder,
      step,
      gguf: folder === int4 && step.past <= PROMPT_TOKENS ? gguf : undefined,
    })),
  );
}

const entriesOf = (set: 'operator' | 'mediapipe') => casesIn(cachedCases(set, ['.'])[0]).map(entryOf);

const RELAXED: Contestant = { engine: 'netkiln', backend: 'wasm', threads: 1 };
const PLAIN: Contestant = { ...RELAXED, relaxedSimd: false };
const WASM = { flags: [], contestants: pair('wasm'), minimumRounds: 7, coldStarts: 3 };
const GPU = { minimumRounds: 3, coldStarts: 1 };

const language = (threads: number): Suite => ({
  entries: languageEntries,
  flags: ['--state', 'past_key_values.*=present.*', '--last', 'logits', ...(threads > 1 ? ['--threads'] : [])],
  contestants: { ...pair('wasm', threads), [WLLAMA]: { engine: 'wllama', backend: 'wasm', threads } },
  minimumRounds: 5,
  coldStarts: 1,
});

export const SUITES: Readonly<Record<string, Suite>> = {
  'one-thread': {
    ...WASM,
    entries: () => exported(EIGHT),
    contestants: {
      ...pair('wasm'),
      [PLAIN_SIMD]: PLAIN,
      [LITERT]: { engine: 'litert', backend: 'wasm', threads: 1 },
      [LIMIT]: { engine: 'fma-limit', backend: 'wasm', threads: 1 },
    },
  },
  'two-threads': {
    ...WASM,
    entries: () => exported(EIGHT),
    flags: ['--threads'],
    contestants: pair('wasm', 2),
    coldStarts: 1,
  },
  quantised: {
    ...WASM,
    entries: quantisedEntries,
    contestants: { ...pair('wasm'), [PLAIN_SIMD]: PLAIN },
    onOriginal: { [FLOAT32]: RELAXED, [PLAIN_FLOAT32]: PLAIN },
    coldStarts: 1,
  },
  language: language(1),
  'language-two-threads': language(2),
  transformers: {
    ...language(1),
    entries: () => languageEntries().filter(({ name }) => name === 'smollm2_genai/at_1000'),
    contestants: { [NETKILN]: RELAXED, [TRANSFORMERS]: { ...RELAXED, engine: 'transformers' } },
  },
  speech: {
    ...WASM,
    entries: () => cachedCases('generative', ['whisper_encoder', 'piper']).map(entryOf),
    coldStarts: 1,
  },
  mediapipe: {
    ...WASM,
    entries: () => entriesOf('mediapipe'),
    contestants: { [NETKILN]: RELAXED, [LITERT]: { ...RELAXED, engine: 'litert' } },
    coldStarts: 1,
  },
  operators: { ...WASM, entries: () => entriesOf('operator'), coldStarts: 1 },
  cases: { ...WASM, entries: ({ cases }) => (cases ? casesIn(cases).map(entryOf) : []) },
  webgl: {
    ...GPU,
    entries: () => exported(['mobilenet_v2', 'resnet18']),
    flags: ['--backend', 'webgl'],
    contestants: pair('webgl'),
  },
  webgpu: {
    ...GPU,
    entries: ({ softwareGpu }) => exported(softwareGpu ? LIGHT : EIGHT),
    flags: ['--backend', 'webgpu'],
    contestants: pair('webgpu'),
  },
};
