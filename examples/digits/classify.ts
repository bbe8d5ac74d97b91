// Classifies digit.txt: an MNIST digit that was held out from training, as 28 rows of bytes.

import { readFileSync } from 'node:fs';
import { topK } from './model/image.js';
import { load } from './model/index.js';

const text = readFileSync(new URL('digit.txt', import.meta.url), 'utf8');
const pixels = Float32Array.from(text.trim().split(/\s+/), (byte) => Number(byte) / 255);

const model = await load();
const { scores } = await model.run({ image: { data: pixels, dims: [1, 1, 28, 28] } });
await model.release();

// A terminal's characters are twice as tall as they are wide, so every other row keeps the proportions.
for (let row = 2; row < 28; row += 2) {
  const shades = Array.from(pixels.subarray(28 * row, 28 * (row + 1)), (pixel) => ' .+#@'[Math.round(4 * pixel)]);
  console.log(shades.join('').trimEnd());
}
const [{ index, value }] = topK(scores, 1);
console.log(`This is a ${index}, with probability ${value.toFixed(3)}.`);
