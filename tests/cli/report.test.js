import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser, openPage } from '../support/browser.js';
import { convert } from '../support/convert.js';
import { serve } from '../support/server.js';
import { seeded } from '../support/tensors.js';

const random = seeded(5);
const HOSTILE = '</script><!--<img src=x onerror="document.title=1">{{style}}*/\'"';

const folder = await convert(
  {
    inputs: [{ name: HOSTILE, type: 'float32', dims: ['batch', 8] }],
    constants: [
      { name: 'narrow', ...random([8, 4]) },
      { name: 'wide', ...random([4, 100]) },
    ],
    nodes: [
      { op: 'MatMul', name: HOSTILE, inputs: [HOSTILE, 'narrow'], outputs: ['a'] },
      { op: 'MatMul', name: 'widen', inputs: ['a', 'wide'], outputs: ['b'] },
      { op: 'Softmax', name: 'share', inputs: ['b'], outputs: ['y'] },
    ],
    outputs: ['y'],
  },
  ['--report'],
);
const { steps, tensors } = JSON.parse(readFileSync(join(folder, 'model.json'))).backends.wasm;
const server = await serve(folder);
const page = await openPage(`${server.url}report.html`);
after(() => Promise.all([closeBrowser(), server.close()]));

const column = (number) => page.locator(`#kernels tbody tr:visible td:nth-child(${number})`).allTextContents();

test('the report needs no other file, and shows names as text', async () => {
  assert.deepEqual(server.requests, ['/report.html']);
  assert.deepEqual(await page.pageErrors(), []);
  assert.equal(await page.locator('img').count(), 0);
  assert.ok((await page.textContent('#inputs')).startsWith(HOSTILE));
  assert.ok((await column(3)).some((nodes) => nodes.includes(HOSTILE)));
});

test('it draws the whole plan, at sizes that it states', async () => {
  assert.match(await page.textContent('#sizes'), /batch = 2/);
  assert.equal(await page.locator('#graph [data-step]').count(), steps.filter((step) => !step.atLoad).length);
  assert.equal(await page.locator('#graph path').count(), 3);
  assert.equal(await page.locator('#memory rect').count(), tensors.filter((tensor) => !tensor.weight).length);
  assert.equal((await column(2)).length, steps.length);
});

test('its table sorts and filters, and a row selects the step everywhere', async () => {
  await page.getByRole('button', { name: 'Operations' }).click();
  assert.match((await column(3))[0], /widen/);
  assert.equal((await column(6))[0], '1.6 k');
  await page.getByRole('button', { name: 'Operations' }).click();
  assert.match((await column(3)).at(-1), /widen/);

  await page.fill('#filter', 'SHARE');
  await page.locator('#kernels tbody tr:visible').click();
  assert.match(await page.textContent('#detail'), /share.*2×100/);
  assert.equal(await page.locator('#graph .chosen, #memory .chosen').count(), 2);
});
