// Checks that the C++ files given as arguments include only their own layer and those below it.

import { readFileSync } from 'node:fs';

/** Each layer, and those directly below it. */
const BELOW: Record<string, string[]> = {
  'graph/ir': [],
  'graph/eval': ['graph/ir'],
  'graph/build': ['graph/eval'],
  'graph/import': ['graph/build', 'onnx', 'google/protobuf'],
  'graph/passes': ['graph/build'],
  'backends/common': ['graph/passes'],
  'backends/wasm': ['backends/common', 'templates/wasm'],
  'backends/gpu': ['backends/common'],
  'backends/webgl': ['backends/gpu'],
  'backends/webgpu': ['backends/gpu'],
  'templates/wasm': [],
  converter: ['graph/import', 'backends/wasm', 'backends/webgl', 'backends/webgpu'],
  cli: ['converter'],
  npm: ['converter'],
};

/** ONNX's names end in the importer, so these aren't handed on to the layers above it. */
const PRIVATE = ['onnx', 'google/protobuf'];
/** These are general utilities, which know nothing of models. */
const UTILITIES = 'google/protobuf/stubs/';

const layerOf = (path: string) => [...Object.keys(BELOW), ...PRIVATE].find((layer) => path.startsWith(`${layer}/`));

function reaches(from: string, to: string): boolean {
  if (from === to || BELOW[from]?.includes(to)) return true;
  return !PRIVATE.includes(to) && (BELOW[from] ?? []).some((lower) => reaches(lower, to));
}

function faultsOf(file: string): string[] {
  const layer = layerOf(file);
  if (!layer) return [`${file} is in no layer that scripts/check-layers.ts knows`];
  const included = [...readFileSync(file, 'utf8').matchAll(/^\s*#\s*include\s*["<](.+?)[">]/gm)].map(
    ([, path]) => path,
  );
  return included
    .filter((path) => !path.startsWith(UTILITIES))
    .filter((path) => /^tests\/|\.\.\//.test(path) || !reaches(layer, layerOf(path) ?? layer))
    .map((path) => `${file}: ${layer} may not include ${path}`);
}

const faults = process.argv.slice(2).flatMap(faultsOf);
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;
