// netkiln/onnxruntime under the real Transformers.js. pipelines.test.js has the larger models.

import assert from 'node:assert/strict';
import { cpSync, readdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { modelSet } from '../hub/support.js';
import { importTool, loggerInto } from '../plugin/project.js';
import { closeBrowser, openPage } from '../support/browser.js';
import { convert, ROOT } from '../support/convert.js';
import { write } from '../support/files.js';
import { serve } from '../support/server.js';
import { assertOutputs, tensor } from '../support/tensors.js';
import { addModel, createApp, openApp, throughBoth } from './app.js';

after(closeBrowser);

const root = createApp();
const HUB = modelSet('hub');
await addModel(root, 'test/minilm', join(HUB, 'assets'), { model: [join(HUB, 'minilm/model.onnx')] });
write(root, { 'hub/test/minilm/config.json': '{ "model_type": "bert" }' });

/** Runs in the page. */
async function embed() {
  const extractor = await library.pipeline('feature-extraction', 'test/minilm', {
    dtype: 'fp32',
    progress_callback() {},
  });
  const { dims, data } = await extractor(['A cat sleeps.', 'The stock market fell sharply today.'], {
    pooling: 'mean',
  });
  await extractor.dispose();
  return { dims, data: [...data] };
}

const assertClose = (ours, theirs, tolerance) =>
  assertOutputs({ y: tensor(ours.dims, ours.data) }, { y: tensor(theirs.dims, theirs.data) }, tolerance);

test('feature extraction gives the same vectors, and fetches no ONNX file', async (t) => {
  const [ours, theirs] = await throughBoth(t, root, embed);
  assert.deepEqual(ours.dims, [2, 384]);
  assertClose(ours, theirs, 1e-4);
});

test("the bundle has no ONNX Runtime, and a second load takes all from the browser's caches", async (t) => {
  const { page, server, script } = await openApp(t, root, 'netkiln');
  assert.doesNotMatch(script, /_OrtCreateSession/);
  await page.evaluate(embed);
  await page.reload();
  server.requests.length = 0;
  await page.evaluate(embed);
  assert.deepEqual(
    server.requests.filter((path) => /\.(bin|wasm)$|tokenizer/.test(path)),
    [],
  );
});

test("an application's own cache gets all other files", async (t) => {
  const { page } = await openApp(t, root, 'netkiln');
  await page.evaluate(() => {
    globalThis.stored = [];
    library.env.useCustomCache = true;
    library.env.customCache = { match() {}, put: async (path) => globalThis.stored.push(path.split('/').pop()) };
  });
  await page.evaluate(embed);
  const stored = new Set(await page.evaluate(() => globalThis.stored));
  assert.deepEqual(stored, new Set(['config.json', 'tokenizer.json', 'tokenizer_config.json']));
});

test("a model that wasn't converted gets the command to run", async (t) => {
  const { page } = await openApp(t, root, 'netkiln');
  await assert.rejects(
    page.evaluate(() => library.pipeline('feature-extraction', 'test/minilm')),
    /Download test\/minilm\/onnx\/model_quantized\.onnx.*\n {2}npx convert-model model_quantized\.onnx -o public\/models\/test\/minilm\/onnx\/model_quantized\n/,
  );
});

test("the library's own operators give ONNX Runtime's results", async (t) => {
  const [ours, theirs] = await throughBoth(t, root, async () => {
    const { Tensor, interpolate_4d, matmul, slice, topk } = library;
    const waves = (...dims) => {
      const length = dims.reduce((count, size) => count * size);
      return new Tensor(
        'float32',
        Float32Array.from({ length }, (_, k) => Math.round(50 * Math.sin(k * k))),
        dims,
      );
    };
    const image = waves(2, 3, 6, 10);
    const resized = ['nearest', 'bilinear', 'bicubic'].flatMap((mode) =>
      [
        [3, 5],
        [12, 25],
        [7, 9],
        [6, 10],
        [1, 1],
      ].map((size) => interpolate_4d(image, { size, mode })),
    );
    const results = await Promise.all([
      ...resized,
      matmul(waves(5, 7), waves(7, 3)),
      matmul(waves(2, 5, 7), waves(7, 3)),
      matmul(waves(2, 5, 7), waves(2, 7, 3)),
      slice(image, [1, -7], [100, -1], [2, 3]),
      slice(image, [-1, 0], [-100, 3], [-1, 1], [-3, 2]),
      ...[1, 7, 500].map((count) => topk(waves(2, 500), count)),
    ]);
    return results.flat().map(({ dims, data }) => ({ dims, data: Array.from(data, Number) }));
  });
  assert.equal(ours.length, 26);
  for (const [k, result] of ours.entries()) assertClose(result, theirs[k], 1e-6);
});

for (const backend of ['wasm', 'webgl'])
  test(`on ${backend}, a cache is a handle, which outlasts the turn of another generation`, async (t) => {
    const graph = {
      inputs: [
        { name: 'x', type: 'float32', dims: [1] },
        { name: 'past', type: 'float32', dims: ['length'] },
      ],
      nodes: [
        { op: 'Concat', inputs: ['past', 'x'], outputs: ['present'], attributes: { axis: 0 } },
        { op: 'ReduceSum', inputs: ['present'], outputs: ['sum'] },
      ],
      outputs: ['sum', 'present'],
    };
    cpSync(
      await convert(graph, ['--state', 'past=present', '--backend', backend]),
      join(root, 'models/test/log/onnx/model'),
      {
        recursive: true,
      },
    );
    write(root, { 'hub/test/log/config.json': '{ "model_type": "custom" }' });
    const { page } = await openApp(t, root, 'netkiln');
    const seen = await page.evaluate(async () => {
      const model = await library.PreTrainedModel.from_pretrained('test/log', { dtype: 'fp32' });
      const floats = (...data) => new library.Tensor('float32', data, [data.length]).ort_tensor;
      const step = (x, past) => model.sessions.model.run({ x: floats(x), past });
      const a1 = await step(1, floats());
      const a2 = await step(2, a1.present);
      const isCopied = !!a2.present.cpuData;
      const b1 = await step(10, floats());
      const a3 = await step(3, a2.present);
      const b2 = await step(20, b1.present);
      const stale = await step(0, a1.present).catch(({ message }) => message);
      return {
        isCopied,
        sums: [a2, a3, b2].map(({ sum }) => sum.data[0]),
        cache: [...(await b2.present.getData())],
        dims: a3.present.dims,
        stale,
      };
    });
    assert.match(seen.stale, /a later step has replaced it/);
    assert.deepEqual(
      { ...seen, stale: '' },
      { isCopied: false, sums: [3, 6, 30], cache: [10, 20], dims: [3], stale: '' },
    );
  });

test("Vite's plugin puts netkiln in, in the dev server and in a build", async (t) => {
  const vite = await importTool('vite/dist/node/index.js');
  cpSync(join(ROOT, 'dist'), join(root, 'node_modules/netkiln/dist'), { recursive: true });
  for (const name of ['unplugin', '@yowasp'])
    symlinkSync(join(ROOT, 'node_modules', name), join(root, 'node_modules', name));
  for (const name of ['hub', 'models'])
    cpSync(join(root, name), join(root, 'public', name), {
      recursive: true,
      dereference: true,
      filter: (path) => !/\.onnx/.test(path),
    });
  const { default: netkiln } = await import(join(root, 'node_modules/netkiln/dist/vite.js'));
  const config = () => ({
    root,
    plugins: [netkiln({ transformers: true })],
    logLevel: 'warn',
    customLogger: loggerInto([]),
  });

  await vite.build(config());
  assert.deepEqual(
    readdirSync(join(root, 'dist/assets')).filter((name) => !name.endsWith('.js')),
    [],
  );
  const built = await serve(join(root, 'dist'));
  const dev = await vite.createServer({
    ...config(),
    server: { host: '127.0.0.1', port: 0 },
    optimizeDeps: { entries: ['index.html'] },
  });
  t.after(() => Promise.all([built.close(), dev.close()]));
  for (const url of [built.url, (await dev.listen()).resolvedUrls.local[0]]) {
    const page = await openPage(url);
    await page.waitForFunction(() => globalThis.library?.env.backends.onnx.netkiln);
    assert.deepEqual((await page.evaluate(embed)).dims, [2, 384]);
  }
});
