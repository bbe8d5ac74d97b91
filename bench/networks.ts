// Finds the networks to time.

import { execFileSync } from 'node:child_process';
import { existsSync, globSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { ROOT } from '../tests/support/convert.js';
import { modelIn, readCaseFolder } from '../tests/support/test-data.js';
import type { Step, Tensors } from './protocol.ts';

/** A case, with its first data set. */
export interface Network {
  readonly name: string;
  readonly folder: string;
  readonly feeds: Tensors;
  readonly expected: Tensors;
  readonly toleranceOfMax?: number;
  readonly multiplyAdds?: number;
  readonly externalData: readonly string[];
  /** A case with both has the TFLite file as a twin, with the channels last. */
  readonly formats: readonly string[];
  readonly step?: Step;
}

export function readNetwork(folder: string): Network {
  const { runs, toleranceOfMax } = readCaseFolder(folder);
  const facts = join(folder, 'data.json');
  const files = readdirSync(folder);
  return {
    name: basename(folder),
    folder,
    feeds: runs[0].feeds,
    expected: runs[0].expected,
    toleranceOfMax,
    multiplyAdds: existsSync(facts) ? JSON.parse(readFileSync(facts, 'utf8')).multiply_adds : undefined,
    externalData: files.filter((file) => /^model\.onnx(?!\.json)./.test(file)),
    formats: ['onnx', 'tflite'].filter((format) => files.includes(`model.${format}`)),
  };
}

/** A language model's case, timed on a step of its own, and checked on the last position of its prompt's logits. */
export function withStep(network: Network, step: Step): Network {
  const { type, dims, data } = network.expected.logits;
  const logits = { type, dims: [1, 1, dims[2]], data: (data as Float32Array).slice(-dims[2]) };
  return { ...network, step, expected: { logits } };
}

type ModelSet = 'bench' | 'hub' | 'quantised' | 'language' | 'generative' | 'gguf' | 'operator' | 'mediapipe';

/** The folders of cases that the Python tools make, which happens now if it hasn't yet. */
export function cachedCases(set: ModelSet, names: readonly string[]): string[] {
  const root = execFileSync(join(ROOT, 'scripts/models'), [set], { encoding: 'utf8', stdio: ['ignore', 'pipe', 2] });
  return names.map((name) => join(root.trim(), name));
}

/** The folder itself if it is a case, or else the cases directly in it. The peers read no JSON graph. */
export function casesIn(folder: string): string[] {
  const dataSets = globSync(['test_data_set_0', '*/test_data_set_0'], { cwd: folder }).sort();
  return dataSets
    .map((set) => resolve(folder, set, '..'))
    .filter((each) => /\.(onnx|tflite)$/.test(modelIn(each) ?? ''));
}
