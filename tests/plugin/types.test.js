import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { build } from 'esbuild';
import netkiln from 'netkiln/esbuild';
import { ROOT, runProgram, scratchFolder } from '../support/convert.js';
import { write } from '../support/files.js';
import { scaling } from '../support/onnx.js';
import { createProject, TOOLS } from './project.js';

const cacheDir = scratchFolder();

function bundle(absWorkingDir, options) {
  const plugins = [netkiln({ backend: 'webgl', cacheDir, ...options })];
  return build({ absWorkingDir, entryPoints: ['main.js'], bundle: true, outdir: 'site', logLevel: 'silent', plugins });
}

/** tsc also fails where a line after `@ts-expect-error` is accepted. */
async function assertTypeChecks(root, usage, options) {
  const compilerOptions = { strict: true, noEmit: true, target: 'es2023', module: 'preserve', ...options };
  write(root, { 'usage.ts': usage, 'tsconfig.json': JSON.stringify({ compilerOptions, files: ['usage.ts'] }) });
  const result = await runProgram(join(ROOT, 'node_modules/.bin/tsc'), ['-p', root]);
  assert.deepEqual(result, { status: 0, stdout: '', stderr: '' });
}

const MODEL_USAGE = `import { type Inputs, load, type Outputs, topK } from './model.onnx';
  const model = await load({ backend: 'webgl' });
  const { scaled } = await model.run({ x: { data: [1, 10], dims: [1, 2] } });
  export const data: Float32Array = scaled.data;
  export const best: number = topK(scaled)[0].index;
  export const names: [keyof Inputs, keyof Outputs] = ['x', 'scaled'];
  // @ts-expect-error
  export const otherType: BigInt64Array = scaled.data;
  // @ts-expect-error
  export const otherName: keyof Outputs = 'y';
  // @ts-expect-error
  await model.run({ x: [1, 10] });
  // @ts-expect-error
  await load({ backend: 'cuda' });`;

test("a model's types have its own names, and need neither the cache nor a setting", async () => {
  const root = createProject({ 'model.onnx': scaling([2, 3], { output: 'scaled' }) });
  await bundle(root, { cacheDir: 'cache' });
  rmSync(join(root, 'cache'), { recursive: true });
  await assertTypeChecks(root, MODEL_USAGE);
  await assertTypeChecks(root, MODEL_USAGE, { allowArbitraryExtensions: true });
});

test("a user's own declarations stay as they are, and `types: false` writes none", async () => {
  const own = 'export function load(): unknown;\n';
  const projectWith = (files) => createProject({ 'model.onnx': scaling([2, 3]), ...files });
  const [sameName, otherName, without] = [{ 'model.onnx.d.ts': own }, { 'model.d.onnx.ts': own }, {}].map(projectWith);
  await Promise.all([bundle(sameName), bundle(otherName), bundle(without, { types: false })]);
  assert.equal(readFileSync(join(sameName, 'model.onnx.d.ts'), 'utf8'), own);
  assert.equal(readFileSync(join(otherName, 'model.d.onnx.ts'), 'utf8'), own);
  for (const root of [otherName, without]) assert.equal(existsSync(join(root, 'model.onnx.d.ts')), false);
});

test("each plugin fits its bundler's configuration, and its options are checked", async () => {
  const paths = {
    vite: [join(TOOLS, 'vite/dist/node/index.d.ts')],
    webpack: [join(TOOLS, 'webpack/types.d.ts')],
    rollup: [join(TOOLS, 'rollup/dist/rollup.d.ts')],
    esbuild: [join(ROOT, 'node_modules/esbuild/lib/main.d.ts')],
  };
  const configs = { vite: 'UserConfig', webpack: 'Configuration', rollup: 'RollupOptions', esbuild: 'BuildOptions' };
  const usage = Object.entries(configs).map(
    ([name, Config]) => `import type { ${Config} } from '${name}';
      import ${name} from 'netkiln/${name}';
      export const ${name}Config: ${Config} = {
        plugins: [${name}(), ${name}({ backend: 'webgpu,wasm', models: { 'a.onnx': { dim: { rows: 1 } } } })],
      };
      // @ts-expect-error
      export const ${name}Number: number = ${name}();
      // @ts-expect-error
      ${name}({ models: { 'a.onnx': { weights: 'f8' } } });
      // @ts-expect-error
      ${name}({ output: 'folder' });`,
  );
  await assertTypeChecks(createProject({}), usage.join('\n'), { paths, skipLibCheck: true });
});
