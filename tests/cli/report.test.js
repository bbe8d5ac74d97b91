import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser, openPage } from '../support/browser.js';
import { convert } from '../support/convert.js';
import { serve } from '../support/server.js';
import { seeded, tensor } from '../support/tensors.js';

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
  ['--report', '--backend', 'wasm,webgl'],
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
  await page.locator('#kernels').getByRole('button', { name: 'Operations' }).click();
  assert.match((await column(3))[0], /widen/);
  assert.equal((await column(6))[0], '1.6 k');
  await page.locator('#kernels').getByRole('button', { name: 'Operations' }).click();
  assert.match((await column(3)).at(-1), /widen/);

  await page.fill('#filter', 'SHARE');
  await page.locator('#kernels tbody tr:visible').click();
  assert.match(await page.textContent('#detail'), /share.*2×100/);
  assert.equal(await page.locator('#graph .chosen, #memory .chosen').count(), 2);
});

test('the sorting, the filter and the chosen step outlast a switch of back end', async () => {
  await page.getByRole('button', { name: 'webgl' }).click();
  assert.equal(await page.inputValue('#filter'), 'SHARE');
  assert.ok((await column(3)).every((nodes) => nodes.includes('share')));
  assert.match(await page.textContent('#detail'), /share/);
  await page.fill('#filter', '');
  assert.match((await column(3)).at(-1), /widen/);
  await page.getByRole('button', { name: 'wasm' }).click();
});

test('a step can be chosen by keyboard', async () => {
  await page.getByRole('button', { name: 'webgl' }).focus();
  while (!(await page.evaluate(() => document.activeElement.closest('#graph [data-step]'))))
    await page.keyboard.press('Tab');
  await page.keyboard.press('Home');
  await page.keyboard.press('ArrowDown');
  assert.match(await page.textContent('#detail'), /widen/);
  await page.locator('#kernels').getByRole('button', { name: 'Bytes' }).focus();
  await page.keyboard.press('Tab');
  await page.keyboard.press('ArrowUp');
  assert.doesNotMatch(await page.textContent('#detail'), /widen/);
});

test('an If counts as its dearer branch and a Loop as its trips, and their tensors count as working memory', async (t) => {
  const product = (name, input, weights) => ({ op: 'MatMul', name, inputs: [input, weights], outputs: [name] });
  const body = {
    inputs: [
      { name: 'trip', type: 'int64', dims: [] },
      { name: 'going', type: 'bool', dims: [] },
      { name: 'carried', type: 'float32', dims: [1, 10] },
    ],
    nodes: [product('again', 'carried', 'square')],
    outputs: ['going', 'again'],
  };
  const branches = {
    then_branch: { nodes: [product('cheap', 'x', 'square')], outputs: ['cheap'] },
    else_branch: { nodes: [product('wide', 'x', 'out'), product('dear', 'wide', 'back')], outputs: ['dear'] },
  };
  const graph = {
    inputs: [
      { name: 'x', type: 'float32', dims: [1, 10] },
      { name: 'flag', type: 'bool', dims: [] },
    ],
    constants: [
      ...Object.entries({ square: [10, 10], out: [10, 1000], back: [1000, 10] }).map(([name, dims]) => ({
        name,
        ...random(dims),
      })),
      { name: 'trips', ...tensor([], [300], 'int64') },
    ],
    nodes: [
      { op: 'If', name: 'choice', inputs: ['flag'], outputs: ['chosen'], attributes: branches },
      { op: 'Loop', name: 'repeat', inputs: ['trips', '', 'chosen'], outputs: ['y'], attributes: { body } },
    ],
    outputs: ['y'],
  };
  const staged = await convert(graph, ['--report', '--backend', 'wasm,webgpu']);
  const own = await serve(staged);
  t.after(own.close);
  const report = await openPage(`${own.url}report.html`);
  for (const [backend, plan] of Object.entries(JSON.parse(readFileSync(join(staged, 'model.json'))).backends)) {
    await report.getByRole('button', { name: backend }).click();
    assert.match(await report.textContent('#figures'), /Operations100 k/);
    // The cheaper branch has one step.
    const counted = plan.steps.filter((step) => !step.atLoad).length - 1;
    assert.match(await report.textContent('#figures'), new RegExp(`^Steps${counted}D`));
    const rows = await report.locator('#graph text').allTextContents();
    assert.equal(rows.filter((row) => row.startsWith('input')).length, 2, rows.join('\n'));
    for (const mark of [
      "then of If 'choice'",
      "else of If 'choice'",
      "body of Loop 'repeat', up to 300 times",
      'carried by the loop',
    ]) {
      assert.ok(
        rows.some((row) => row.includes(mark)),
        mark,
      );
    }
    const shares = await report.locator('#totals td:nth-child(5)').allTextContents();
    assert.ok(Math.abs(shares.reduce((sum, share) => sum + Number.parseFloat(share), 0) - 100) < 0.3, shares.join());

    const tensors = plan.tensors.filter(({ weight }) => !weight);
    const span =
      Math.max(...tensors.map(({ offset, bytes }) => offset + bytes)) -
      Math.min(...tensors.map(({ offset }) => offset));
    assert.ok(span > 4000 && plan.workingBytes >= span, `${plan.workingBytes} bytes for a span of ${span}`);
  }
});
