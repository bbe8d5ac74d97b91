// imageFeed() and drawTensor() give on every back end what imageToTensor() and tensorToImageData() give.

import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { convert } from '../support/convert.js';
import { ALL, liveObjects, openWatched } from './page.js';

after(closeBrowser);

/** Gives back a picture of either type. */
const ECHO = await convert(
  {
    inputs: ['float32', 'uint8'].map((type) => ({ name: type, type, dims: [1, `${type}1`, `${type}2`, `${type}3`] })),
    nodes: ['float32', 'uint8'].map((type) => ({ op: 'Identity', inputs: [type], outputs: [`${type}_out`] })),
    outputs: ['float32_out', 'uint8_out'],
  },
  ALL,
);

/** Each has imageToTensor's options. Without a size, no resizing can differ. */
const FORMATS = [
  {},
  { layout: 'nhwc', channels: 'bgr', mean: [0.4, 0.5, 0.6], std: [0.2, 0.3, 0.4] },
  { channels: 'gray', range: 255 },
  { channels: 'rgba', layout: 'nhwc', type: 'uint8' },
  { channels: 'alpha', layout: 'nhwc' },
  { background: 'teal', type: 'uint8' },
  { width: 9, height: 5 },
  { width: 60, height: 45, layout: 'nhwc' },
  { width: 18, height: 18, fit: 'letterbox', background: '#f00' },
  { width: 11, height: 11, fit: 'crop', layout: 'nhwc' },
];

async function openEcho(t, backend) {
  const host = await openWatched(t, ECHO);
  await host.evaluate(async ({ load }, backend) => {
    globalThis.image = await import('/image.js');
    globalThis.model = await load({ backend, preferredOutputLocation: 'gpu-buffer' });
    // A smooth picture, with the colours and the opacity each changing in a way of its own.
    globalThis.paint = () => {
      const pixels = new ImageData(37, 22);
      for (let y = 0, at = 0; y < 22; y++)
        for (let x = 0; x < 37; x++, at += 4)
          pixels.data.set([20 + 5 * x, 30 + 8 * y, 230 - 3 * (x + y), 255 - 2 * x], at);
      const canvas = Object.assign(document.createElement('canvas'), { width: 37, height: 22 });
      canvas.getContext('2d').putImageData(pixels, 0, 0);
      return canvas;
    };
    globalThis.echo = async (feed) => {
      const nothing = { data: [], dims: [1, 0, 0, 0] };
      const name = `${feed.type}_out`;
      return (await model.run({ float32: nothing, uint8: nothing, [feed.type]: feed }, [name]))[name];
    };
    globalThis.distance = (a, b) => a.reduce((most, x, k) => Math.max(most, Math.abs(x - b[k])), 0);
  }, backend);
  return host;
}

for (const backend of ['wasm', 'webgl', 'webgpu']) {
  describe(backend, () => {
    test('each format, in and out', async (t) => {
      const host = await openEcho(t, backend);
      const results = await host.evaluate(async (_, formats) => {
        const results = [];
        for (const format of formats) {
          const expected = image.imageToTensor(paint(), format);
          const output = await echo(image.imageFeed(paint(), format));
          const { dims, type } = output;
          const { width, height, data } = image.tensorToImageData({ type, dims, data: await output.getData() }, format);
          const canvas = new OffscreenCanvas(width, height);
          canvas.getContext('2d').fillRect(0, 0, width, height);
          image.drawTensor(output, canvas, format);
          output.dispose();
          results.push({
            dims: [dims, expected.dims],
            fed: distance(data, image.tensorToImageData(expected, format).data),
            drawn: distance(data, canvas.getContext('2d').getImageData(0, 0, width, height).data),
          });
        }
        await model.release();
        return results;
      }, FORMATS);
      for (const [k, { dims, fed, drawn }] of results.entries()) {
        const message = `${JSON.stringify(FORMATS[k])}: ${fed} levels apart as a feed, and ${drawn} when drawn`;
        assert.deepEqual(dims[0], dims[1]);
        // A canvas rounds what it premultiplies, and resizes with another filter.
        assert.ok(fed <= (FORMATS[k].width ? 8 : 1) && drawn <= 1, message);
      }
      assert.deepEqual(await liveObjects(host), []);
    });

    test('each kind of source is captured by the call, and a closed one is refused by name', async (t) => {
      const host = await openEcho(t, backend);
      const { distances, refusals } = await host.evaluate(async () => {
        const opaque = () => {
          const canvas = paint();
          Object.assign(canvas.getContext('2d'), { globalCompositeOperation: 'destination-over' }).fillRect(
            0,
            0,
            37,
            22,
          );
          return canvas;
        };
        const expected = image.imageToTensor(opaque(), { type: 'uint8' }).data;
        const picture = Object.assign(new Image(5, 5), { src: opaque().toDataURL() });
        await picture.decode();
        const [canvas, bitmap, frame] = [
          opaque(),
          await createImageBitmap(opaque()),
          new VideoFrame(opaque(), { timestamp: 0 }),
        ];
        const pixels = opaque().getContext('2d').getImageData(0, 0, 37, 22);
        const runs = [canvas, bitmap, frame, picture, pixels].map((source) =>
          echo(image.imageFeed(source, { type: 'uint8' })),
        );
        canvas.getContext('2d').clearRect(0, 0, 37, 22);
        bitmap.close();
        frame.close();
        return {
          distances: await Promise.all(runs.map(async (run) => distance(expected, await (await run).getData(true)))),
          refusals: await Promise.all(
            [bitmap, frame, document.createElement('video')].map((source) => outcome(echo(image.imageFeed(source)))),
          ),
        };
      });
      assert.deepEqual(distances, [0, 0, 0, 0, 0]);
      for (const refusal of refusals) assert.match(refusal, /^BAD_FEED: Input "float32" .*closed, or has not loaded/);
    });
  });
}
