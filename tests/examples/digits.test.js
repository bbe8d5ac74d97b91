import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, runProgram } from '../support/convert.js';
import {
  assertErrorInView,
  assertTimeShown,
  BACKENDS,
  chooseBackend,
  openExample,
  openOnPhone,
  settled,
  withoutWebGpu,
} from './page.js';

/** Each digit's strokes, as points on a grid of 10 by 10. */
const STROKES = [
  ['51 32 25 38 59 78 85 72 51'],
  ['51 59'],
  ['33 41 61 73 65 29 89'],
  ['31 61 73 45 76 78 59 38'],
  ['41 26 86', '62 69'],
  ['71 31 35 54 76 78 59 38'],
  ['61 43 36 38 59 78 76 55 36'],
  ['21 81 49'],
  ['51 32 34 76 78 59 38 36 74 72 51'],
  ['72 51 32 34 55 74 72 69'],
];

const page = await openExample('digits');

async function draw(digit, step = 28, on = page) {
  await on.click('#clear');
  const { x, y } = await on.locator('#pad').boundingBox();
  for (const stroke of STROKES[digit]) {
    for (const [k, [column, row]] of stroke.split(' ').entries()) {
      await on.mouse.move(x + 10 + step * column, y + 10 + step * row);
      if (k === 0) await on.mouse.down();
    }
    await on.mouse.up();
  }
  await settled(on);
  return on.textContent('#answer');
}

test('the demo reads its digit in Node', async () => {
  const { stdout } = await runProgram(process.execPath, [join(ROOT, 'examples/digits/classify.ts')]);
  assert.match(stdout, /This is a 3, with probability (0\.9|1\.0)/);
});

test('the page reads every digit, and one drawn small in a corner', async () => {
  for (const digit of STROKES.keys()) assert.equal(await draw(digit), String(digit));
  assert.equal(await draw(2, 8), '2');
  await page.click('#clear');
  await settled(page);
  assert.equal(await page.textContent('#answer'), '?');
});

for (const [digit, backend] of BACKENDS.entries()) {
  test(`the page runs on ${backend}`, async () => {
    await chooseBackend(page, backend);
    assert.equal(await draw(digit + 2), String(digit + 2));
    await assertTimeShown(page);
  });
}

test('a back end that fails leaves no earlier answer, and says why where it can be seen', async (t) => {
  const phone = await openOnPhone(t, page, withoutWebGpu);
  assert.equal(await draw(7, 20, phone), '7');
  await phone.getByText('WebGPU', { exact: true }).click();
  await assertErrorInView(phone, /WebGPU/i);
  assert.equal(await draw(1, 20, phone), '?');
  await chooseBackend(phone, 'wasm');
  assert.equal(await phone.textContent('#answer'), '1');
});

test('a download that failed is tried again, but not with every stroke', async (t) => {
  let tries = 0;
  const phone = await openOnPhone(t, page, async (fresh) => {
    await fresh.clock.install({ time: 0 });
    await fresh.clock.pauseAt(60_000);
    await fresh.route(/weights\.bin/, (route) => ++tries && route.fulfill({ status: 503 }));
  });
  await assertErrorInView(phone, /503/);
  const atFirst = tries;
  assert.equal(await draw(7, 20, phone), '?');
  assert.equal(tries, atFirst);
  await phone.unrouteAll();
  await phone.clock.runFor(1000);
  await phone.clock.resume();
  assert.equal(await draw(7, 20, phone), '7');
});

test('after Back, the chooser names the back end that runs', async (t) => {
  const phone = await openOnPhone(t, page);
  await chooseBackend(phone, BACKENDS.at(1) ?? 'wasm');
  await phone.goto('about:blank');
  await phone.goBack();
  await settled(phone);
  assert.equal(await phone.inputValue('#engine :checked'), await phone.getAttribute('#engine', 'data-backend'));
});
