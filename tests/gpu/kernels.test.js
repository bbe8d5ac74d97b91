// What is particular to computing on a GPU: padded rows, tiles, long loops, 32-bit words and drivers' loose maths.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { BUILDS } from '../support/configurations.js';
import { convert } from '../support/convert.js';
import { completeCase, describeCases } from '../support/describe-cases.js';
import { openModel } from '../support/session.js';
import decoderCases from './decoder-cases.js';
import layoutCases from './layout-cases.js';
import maskCases from './mask-cases.js';
import numberCases from './number-cases.js';
import stagedCases from './staged-cases.js';

after(closeBrowser);

describeCases(
  [...layoutCases, ...numberCases, ...stagedCases, ...decoderCases],
  BUILDS.filter(({ backend }) => backend !== 'wasm'),
);

for (const item of layoutCases.filter(({ tiles }) => tiles)) {
  test(`WebGPU has the tiles that the case is meant for: ${item.name}`, async () => {
    const folder = await convert(completeCase(item).graph, ['--backend', 'webgpu', '--emit-source']);
    const shaders = join(folder, 'source/webgpu');
    const product = readdirSync(shaders).find((name) => name.startsWith('product'));
    const constants = readFileSync(join(shaders, product), 'utf8').matchAll(/const (?:TALL|WIDE): i32 = (\d)/g);
    assert.equal([...constants].map(([, count]) => count).join(' x '), item.tiles);
  });
}

/** Runs before the folder's own code, in the page. */
const withPrelude = (prelude) => (folder) => {
  const script = join(folder, 'index.js');
  writeFileSync(script, `(${prelude})();${readFileSync(script, 'utf8')}`);
};

function hideAbilities() {
  GPUSupportedFeatures.prototype.has = () => false;
  WGSLLanguageFeatures.prototype.has = () => false;
}

const buildOf = (backend) => BUILDS.find((build) => build.backend === backend);
describeCases(decoderCases, [
  { ...buildOf('webgpu'), name: 'webgpu without features', alter: withPrelude(hideAbilities) },
]);

/** Makes each generated float operation take an infinite operand for an ordinary number, as a driver may. */
function assumeNoInfinities() {
  const blind = `
    float blind(float x) { return (floatBitsToUint(x) << 1) == 0xff000000u ? 1.5 : x; }
    vec4 blind(vec4 x) { return vec4(blind(x.x), blind(x.y), blind(x.z), blind(x.w)); }
    ${['int', 'uint', 'ivec4', 'uvec4'].map((type) => `${type} blind(${type} x) { return x; }`).join('\n')}`;
  const rewrites = [
    [/^((?:float|vec4) v\d+ = )([^\s?]+) ([-+*/]) (\S+);$/gm, '$1blind($2) $3 blind($4);'],
    [/^(int v\d+ = int\()(\S+) ([<=]=?) (\S+)\);$/gm, '$1blind($2) $3 blind($4));'],
    [/\b(min|max|equal|lessThan|lessThanEqual)\((v\d+), (v\d+|vec4\(from_bits\(\w+\)\))/g, '$1(blind($2), blind($3)'],
    [/const ivec4 LANES/, `${blind}\n$&`],
  ];
  globalThis.unmatchedPatterns = new Set(rewrites.map(([pattern]) => pattern));
  const { shaderSource } = WebGL2RenderingContext.prototype;
  WebGL2RenderingContext.prototype.shaderSource = function (shader, source) {
    let changed = source;
    for (const [pattern, replacement] of rewrites) {
      if (changed.search(pattern) >= 0) globalThis.unmatchedPatterns.delete(pattern);
      changed = changed.replace(pattern, replacement);
    }
    shaderSource.call(this, shader, changed);
  };
}

describeCases(maskCases, [
  buildOf('webgpu'),
  { ...buildOf('webgl'), name: 'webgl without infinities', alter: withPrelude(assumeNoInfinities) },
]);

test('each rewrite that takes the infinities from WebGL still matches its shaders', async (t) => {
  const { graph, runs } = completeCase(maskCases[0]);
  const folder = await convert(graph, ['--backend', 'webgl']);
  withPrelude(assumeNoInfinities)(folder);
  const model = await openModel(folder, { backend: 'webgl', host: 'chromium' });
  t.after(model.release);
  await model.run(runs[0].feeds);
  assert.deepEqual(await model.page.evaluate(() => Array.from(globalThis.unmatchedPatterns, String)), []);
});

for (const item of decoderCases.filter(({ weights }) => weights)) {
  test(`weights stay packed on both GPUs: ${item.name}`, async () => {
    const folder = await convert(completeCase(item).graph, ['--backend', 'webgl,webgpu']);
    for (const { weightBytes } of Object.values(JSON.parse(readFileSync(join(folder, 'model.json'))).backends)) {
      assert.ok(weightBytes <= item.mostBytesEach * item.weights, `${weightBytes / item.weights} bytes for each`);
    }
  });
}
