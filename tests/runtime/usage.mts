// Compiled by folder.test.js, next to a converted folder.

import { type Feed, load, type ModelError, prefetch } from 'digits';
import { drawTensor, imageFeed, imageToTensor, tensorToImageData, topK } from 'digits/image.js';
import { load as loadOnWorkerd } from 'digits/workerd.js';

const model = await load({ backend: ['webgpu', 'wasm'], fetch, prefetched: await prefetch() });
const image = imageToTensor(new Image(), { width: 28, height: 28, channels: 'gray' });
const { scores, digit } = await model.run({ image });
export const floats: Float32Array = scores.data;
export const integers: BigInt64Array = digit.data;
export const best: number = topK(scores, 1)[0].index;
export const picture: ImageData = tensorToImageData(image);

const feeds: Record<string, Feed> = {};
feeds[model.inputNames[0]] = { type: 'float32', data: [1, 2], dims: [2] };
export const dims: number[] = (await model.run(feeds, model.outputNames))[model.outputNames[0]].dims;
model.runSync(feeds, { scores });
export const code: string = (new Error() as ModelError).code;
await loadOnWorkerd({ weights: new ArrayBuffer(4) });

const onGpu = await load({ preferredOutputLocation: 'gpu-buffer' });
const located = await onGpu.run({ image: imageFeed(new Image(), { width: 28, height: 28, channels: 'gray' }) });
export const fetched: Float32Array = await located.scores.getData();
drawTensor(located.scores, new OffscreenCanvas(1, 1), { channels: 'alpha' });
const { gpuBuffer } = located.scores;
if (gpuBuffer) await onGpu.run({ image: { location: 'gpu-buffer', gpuBuffer } });

// @ts-expect-error: only preferredOutputLocation gives an output these members
scores.dispose();
// @ts-expect-error: an output has its own type
export const wrong: Float32Array = digit.data;
// @ts-expect-error: a feed is a tensor, not its data
await model.run({ image: new Float32Array(784) });
// @ts-expect-error: there is no such back end
await load({ backend: 'cpu' });
