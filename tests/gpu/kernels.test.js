// What is particular to computing on a GPU: padded rows, tiles, long loops, 32-bit words and drivers' loose maths.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { BUILDS } from '../support/configurations.js';
import { convert } from '../support/convert.js';
import { completeCase, describeCases } from '../support/describe-cases.js';
import layoutCases from './layout-cases.js';
import numberCases from './number-cases.js';

after(closeBrowser);

describeCases(
  [...layoutCases, ...numberCases],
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
