// build.ts BUILD_FOLDER EIGEN_FOLDER EMSCRIPTEN_FOLDER: fills dist/ with the files of the npm package.

import { copyFileSync, cpSync, globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { type BuildOptions, build } from 'esbuild';

const [wasmBuild, eigen, emscripten] = process.argv.slice(2);
const DIST = 'dist';

/** All lie side by side, since each finds the others by its own URL. */
const NODE_ENTRIES = {
  node: 'node/index.ts',
  cli: 'node/cli.ts',
  'node-worker': 'node/worker.ts',
  'node-clang': 'node/clang.ts',
  vite: 'plugin/vite.ts',
  webpack: 'plugin/webpack.ts',
  rollup: 'plugin/rollup.ts',
  esbuild: 'plugin/esbuild.ts',
};
const BROWSER_ENTRIES = {
  browser: 'browser/index.ts',
  'browser-worker': 'browser/worker.ts',
  onnxruntime: 'onnxruntime/index.ts',
};

function bundle(entries: Record<string, string>, platform: BuildOptions['platform']) {
  return build({
    entryPoints: Object.entries(entries).map(([out, file]) => ({ out, in: join('npm/src', file) })),
    alias: { '#converter': resolve(wasmBuild, 'bin/converter.mjs') },
    external: ['@huggingface/transformers', '@yowasp/clang', 'unplugin'],
    outdir: DIST,
    platform,
    bundle: true,
    format: 'esm',
    target: 'es2022',
    logLevel: 'warning',
  });
}

function headers(folder: string, patterns: string[]): [string, string][] {
  const names = globSync(patterns, { cwd: folder }).sort();
  return names.map((name) => [name, readFileSync(join(folder, name), 'utf8')]);
}

rmSync(DIST, { recursive: true, force: true });
mkdirSync(DIST);
await Promise.all([bundle(NODE_ENTRIES, 'node'), bundle(BROWSER_ENTRIES, 'browser')]);
copyFileSync(join(wasmBuild, 'bin/converter.wasm'), join(DIST, 'converter.wasm'));
cpSync('npm/types', DIST, { recursive: true });

const eigenCore = [
  'Eigen/{Core,Version}',
  'Eigen/src/{Core,Core/{functors,products,util,arch/{Default,SSE}},plugins}/*.{h,inc}',
];
const files = [
  ...headers(eigen, eigenCore),
  ...headers(join(emscripten, 'system/include/compat'), ['{x,e,p,t,s,n,i}mmintrin.h']),
];
writeFileSync(join(DIST, 'eigen.json'), JSON.stringify(Object.fromEntries(files)));
