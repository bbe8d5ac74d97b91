import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { assertOutputs, tensor } from '../support/tensors.js';
import { sampleFolder } from './folders.js';
import { importFolder, openHost } from './hosts.js';

after(closeBrowser);

const folder = await sampleFolder();
const { imageToTensor, tensorToImageData, topK } = await importFolder(folder, 'image.js');
const pixels = { width: 2, height: 1, data: Uint8ClampedArray.of(255, 0, 51, 255, 0, 102, 255, 255) };

test('pixels become a tensor in each format, and come back', () => {
  const formats = [
    [{}, tensor([1, 3, 1, 2], [1, 0, 0, 0.4, 0.2, 1])],
    [{ layout: 'nhwc', channels: 'bgr', range: 255 }, tensor([1, 1, 2, 3], [51, 0, 255, 255, 102, 0])],
    [{ mean: [0.5, 0, 1], std: [0.5, 2, 0.1] }, tensor([1, 3, 1, 2], [1, -1, 0, 0.2, -8, 0])],
    [{ type: 'uint8', channels: 'rgba', layout: 'nhwc' }, tensor([1, 1, 2, 4], pixels.data, 'uint8')],
  ];
  for (const [format, image] of formats) {
    assertOutputs({ image: imageToTensor(pixels, format) }, { image });
    assert.deepEqual(tensorToImageData(image, format), pixels);
  }
  assert.deepEqual([...imageToTensor(pixels, { channels: 'gray', type: 'uint8' }).data], [82, 89]);
  for (const layout of ['nchw', 'nhwc']) {
    const mask = tensorToImageData(tensor([1, 2], [0.2, 7], 'float16'), { layout });
    assert.deepEqual([mask.width, ...mask.data], [2, 51, 51, 51, 255, 255, 255, 255, 255]);
  }
});

test('wrong images and options are refused', () => {
  for (const options of [{ channels: 'RGB' }, { fit: 'fill' }, { width: 0 }, { mean: [1, 2] }, { type: 'int8' }]) {
    assert.throws(() => imageToTensor(pixels, options), { code: 'BAD_OPTION' });
  }
  assert.throws(() => imageToTensor({ ...pixels, width: 3 }), { code: 'BAD_FEED', message: /12 bytes, not 8/ });
  assert.throws(() => imageToTensor(pixels, { width: 4 }), { code: 'UNSUPPORTED', message: /OffscreenCanvas/ });
  assert.throws(() => tensorToImageData(tensor([2, 1, 1, 1], [0, 0])), { code: 'BAD_FEED' });
});

test('topK ranks, keeps ties in order, skips NaN and gives probabilities', () => {
  const ranked = [
    { index: 1, value: 10 },
    { index: 4, value: 10 },
    { index: 2, value: 9 },
  ];
  assert.deepEqual(topK([-1, 10, 9, NaN, 10], 3), ranked);
  assert.deepEqual(topK(tensor([5], [-1, 10, 9, NaN, 10], 'float16'), 3), ranked);
  const [best, ...rest] = topK([1000, 1000 + Math.log(3)], 1, { softmax: true });
  assert.deepEqual([best.index, best.value.toFixed(6), rest], [1, '0.750000', []]);
});

test('every kind of picture is stretched, letterboxed or cropped', async (t) => {
  const host = await openHost(t, 'chromium', folder);
  const seen = await host.evaluate(async () => {
    const { imageToTensor, tensorToImageData } = await import('/image.js');
    // Red, green, green and blue bands.
    const canvas = Object.assign(document.createElement('canvas'), { width: 128, height: 64 });
    const context = canvas.getContext('2d');
    for (const [i, colour] of ['#f00', '#0f0', '#0f0', '#00f'].entries()) {
      context.fillStyle = colour;
      context.fillRect(32 * i, 0, 32, 64);
    }
    const shownSmall = Object.assign(new Image(5, 5), { src: canvas.toDataURL() });
    await shownSmall.decode();
    const frame = new VideoFrame(canvas, { timestamp: 0 });
    const sources = [canvas, shownSmall, await createImageBitmap(canvas), frame, context.getImageData(0, 0, 128, 64)];
    const results = sources.map((source) =>
      ['stretch', 'letterbox', 'crop'].map((fit) => {
        const image = imageToTensor(source, { width: 32, height: 32, fit, background: '#fff' });
        const colourAt = (x, y) => [0, 1, 2].map((c) => Math.round(image.data[(c * 32 + y) * 32 + x])).join('');
        return [colourAt(2, 2), colourAt(2, 16), colourAt(29, 16), ...Object.values(image.placement)].join(' ');
      }),
    );
    frame.close();
    const halved = tensorToImageData(imageToTensor(canvas, { width: 64 }));
    return { results, halved: [halved instanceof ImageData, halved.width, halved.height] };
  });
  const expected = ['100 100 001 0 0 32 32', '111 100 001 0 8 32 16', '010 010 010 -16 0 64 32'];
  assert.deepEqual(seen, { results: new Array(5).fill(expected), halved: [true, 64, 32] });
});
