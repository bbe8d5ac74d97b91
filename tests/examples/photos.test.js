import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT } from '../support/convert.js';
import {
  assertErrorInView,
  assertTimeShown,
  BACKENDS,
  chooseBackend,
  failing,
  openExample,
  openOnPhone,
  settled,
  withoutWebGpu,
} from './page.js';

const page = await openExample('photos');
const bestBecomes = (label) => page.locator('.best .label', { hasText: label }).waitFor();

test('it starts with the cat', () => bestBecomes('cat'));

test('a chosen file is classified, and one that is no picture is refused', async () => {
  await page.setInputFiles('#file', join(ROOT, 'examples/photos/assets/coffee.jpg'));
  await bestBecomes('espresso');
  await settled(page);
  await page.setInputFiles('#file', join(ROOT, 'examples/photos/assets/labels.json'));
  assert.match(await page.textContent('#problem.error'), /isn't a picture/);
});

test('the same file can be chosen again after a sample', async () => {
  await page.getByAltText('A camera on a tripod').click();
  await bestBecomes('tripod');
  await page.setInputFiles('#file', join(ROOT, 'examples/photos/assets/coffee.jpg'));
  await bestBecomes('espresso');
  // A browser reports a choice only if it differs from what the chooser holds.
  assert.equal(await page.inputValue('#file'), '');
  assert.equal(await page.textContent('#problem'), '');
});

test('a drawing on transparency is classified as it is shown, on white', async () => {
  const scoresOn = async (background) => {
    const bytes = await page.evaluate(async (background) => {
      const context = new OffscreenCanvas(224, 224).getContext('2d');
      context.fillStyle = background;
      context.fillRect(0, 0, 224, 224);
      context.lineWidth = 8;
      for (const side of [40, 100, 160]) context.strokeRect(32, 32, side, side);
      document.getElementById('scores').replaceChildren();
      return [...new Uint8Array(await (await context.canvas.convertToBlob()).arrayBuffer())];
    }, background);
    await page.setInputFiles('#file', { name: 'drawing.png', mimeType: 'image/png', buffer: Buffer.from(bytes) });
    await page.waitForSelector('.best');
    const corner = () => [...document.getElementById('picture').getContext('2d').getImageData(0, 0, 1, 1).data];
    return [await page.textContent('#scores'), await page.evaluate(corner)];
  };
  assert.deepEqual(await scoresOn('transparent'), await scoresOn('white'));
});

test('on a phone, a failed download or back end is said in view, and leaves no stale scores', async (t) => {
  await assertErrorInView(await openOnPhone(t, page, failing('labels.json')), /Could not download labels\.json.*503/);

  const phone = await openOnPhone(t, page, (each) => Promise.all([withoutWebGpu(each), failing('chelsea.jpg')(each)]));
  await phone.waitForSelector('#engine[data-backend=wasm][aria-busy=false]');
  await assertErrorInView(phone, /Could not download chelsea\.jpg.*503/);
  await phone.getByAltText('A cup of coffee').click();
  await phone.waitForSelector('.best');
  await phone.getByText('WebGPU', { exact: true }).click();
  await assertErrorInView(phone, /WebGPU/i);
  assert.equal(await phone.locator('#scores li').count(), 0);
});

test('a dropped picture is classified', async () => {
  const dataTransfer = await page.evaluateHandle(async () => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([await (await fetch('assets/chelsea.jpg')).blob()], 'cat.jpg'));
    return transfer;
  });
  await page.dispatchEvent('body', 'drop', { dataTransfer });
  await bestBecomes('cat');
});

for (const [k, backend] of BACKENDS.entries()) {
  test(`it runs on ${backend}`, async () => {
    const [sample, label] = k % 2 ? ['A cat', 'cat'] : ['A cup of coffee', 'espresso'];
    await chooseBackend(page, backend);
    await page.getByAltText(sample).click();
    await bestBecomes(label);
    await assertTimeShown(page);
  });
}
