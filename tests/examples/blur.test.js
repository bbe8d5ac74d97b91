import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { watchGpu } from '../gpu/watch.js';
import { modelSet } from '../hub/support.js';
import { browser } from '../support/browser.js';
import { scratchFolder } from '../support/convert.js';
import { readCaseFolder } from '../support/test-data.js';
import { openExample } from './page.js';

const SIDE = 256;
const [{ feeds, expected }] = readCaseFolder(join(modelSet('mediapipe'), 'selfie_segmentation')).runs;

/** A film of one frame, the model's own test portrait, as Chromium's fake camera takes it. */
function writeFilm() {
  const plane = (side, offset, shares) =>
    Uint8Array.from({ length: side * side }, (_, k) => {
      const pixel = (Math.floor(k / side) * SIDE + (k % side)) * (SIDE / side);
      return shares.reduce(
        (sum, share, channel) => sum + share * feeds.input_1.data[3 * pixel + channel],
        offset + 0.5,
      );
    });
  const path = join(scratchFolder(), 'portrait.y4m');
  const planes = [
    plane(SIDE, 16, [65.5, 128.6, 25]),
    plane(SIDE / 2, 128, [-37.8, -74.2, 112]),
    plane(SIDE / 2, 128, [112, -93.8, -18.2]),
  ];
  writeFileSync(
    path,
    Buffer.concat([Buffer.from(`YUV4MPEG2 W${SIDE} H${SIDE} F5:1 Ip A1:1 C420jpeg\nFRAME\n`), ...planes]),
  );
  return path;
}

await browser([
  '--use-fake-ui-for-media-stream',
  '--use-fake-device-for-media-stream',
  `--use-file-for-fake-video-capture=${writeFilm()}`,
]);
const page = await openExample('blur');
await page.evaluate(watchGpu);
await page.evaluate(() => {
  for (const [owner, name] of [
    [CanvasRenderingContext2D, 'getImageData'],
    [OffscreenCanvasRenderingContext2D, 'getImageData'],
    [VideoFrame, 'close'],
  ]) {
    const method = owner.prototype[name];
    owner.prototype[name] = function (...args) {
      gpu.calls[name] = (gpu.calls[name] ?? 0) + 1;
      return method.apply(this, args);
    };
  }
});

/** Resolves to the calls that were made for so many frames, each of which is closed. */
async function callsOfFrames(count) {
  await page.evaluate(() => Object.assign(gpu, { calls: {} }) && 0);
  await page.waitForFunction((count) => gpu.calls.close >= count, count);
  return page.evaluate(() => gpu.calls);
}

/** How much of the portrait's detail the page shows, where the mask is surely `wanted`. */
async function detailKept(wanted) {
  const shown = await page.evaluate((side) => {
    const copy = new OffscreenCanvas(side, side).getContext('2d');
    copy.drawImage(document.getElementById('view'), 0, 0);
    return [...copy.getImageData(0, 0, side, side).data];
  }, SIDE);
  const pixels = [...expected.activation_10.data.keys()].filter(
    (k) => k % SIDE > 0 && Math.abs(expected.activation_10.data[k] - wanted) < 0.01,
  );
  const detail = (green) => pixels.reduce((sum, k) => sum + Math.abs(green(k) - green(k - 1)), 0);
  return detail((k) => shown[4 * k + 1]) / detail((k) => 255 * feeds.input_1.data[3 * k + 1]);
}

test('a GPU that is emulated is passed over', async () => {
  assert.equal(await page.getAttribute('#engine', 'data-backend'), 'wasm');
  await page.click('#camera');
});

for (const [backend, title] of Object.entries({ wasm: 'WebAssembly', webgl: 'WebGL 2', webgpu: 'WebGPU' })) {
  test(`${backend} keeps the person sharp, blurs the rest, and shows its rate`, async () => {
    await page.getByText(title, { exact: true }).click();
    await page.waitForSelector(`#engine[data-backend=${backend}]`);
    const calls = await callsOfFrames(3);
    const readBacks = ['mapAsync', 'readPixels', 'getBufferSubData', 'getImageData'].filter((name) => calls[name]);
    assert.deepEqual(readBacks, backend === 'wasm' ? ['getImageData'] : []);
    assert.match(await page.textContent('#status'), /^[\d.]+ frames a second$/);
    const [person, background] = [await detailKept(1), await detailKept(0)];
    assert.ok(person > 0.8 && background < 0.5, `${person} of the person's detail, and ${background} of the rest`);
  });
}

test('a video file plays, and a file that is none gets a message', async () => {
  const recording = await page.evaluate(async () => {
    const stream = await navigator.mediaDevices.getUserMedia({ video: true });
    const recorder = new MediaRecorder(stream, { mimeType: 'video/webm' });
    recorder.start();
    setTimeout(() => recorder.stop(), 1500);
    const { data } = await new Promise((done) => recorder.addEventListener('dataavailable', done));
    return [...new Uint8Array(await data.arrayBuffer())];
  });
  await page.click('#stop');
  await page.waitForSelector('#engine[aria-busy=false]');
  await page.setInputFiles('#file', { name: 'a.webm', mimeType: 'video/webm', buffer: Buffer.from('no video') });
  await page.waitForSelector('#problem.error');
  assert.match(await page.textContent('#problem'), /can't be played/);
  await page.setInputFiles('#file', { name: 'a.webm', mimeType: 'video/webm', buffer: Buffer.from(recording) });
  await callsOfFrames(3);
  assert.match(await page.textContent('#status'), /frames a second/);
});
