// The built site in Chromium, below a sub-path of a plain static host.

import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { after, afterEach, beforeEach, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { unzipSync } from 'fflate';
import { ROOT, runProgram, scratchFolder } from '../support/convert.js';
import { serve } from '../support/server.js';
import { TFLITE_SAMPLES, writeTflite } from '../support/tflite.js';
import { browser } from './chromium.js';
import { DENSE, DENSE_CASE, differenceOf, floats, graph, npy } from './models.js';

const host = scratchFolder();
symlinkSync(resolve(ROOT, process.env.NETKILN_PLAYGROUND ?? 'build/playground'), join(host, 'some path'));

/** By a part of its path, what the server does with a request in place of sending the file. */
let special = {};
const received = [];
const server = await serve(host, {
  intercept(path, response) {
    received.push(`${response.req.method} ${response.req.url}`);
    const answer = Object.entries(special).find(([part]) => path.includes(part))?.[1];
    answer?.(response);
    return answer !== undefined;
  },
});
const SITE = `${server.url}some%20path/`;

let page;
let surprises;

beforeEach(async () => {
  special = {};
  surprises = [];
  const context = await browser.newContext();
  context.setDefaultTimeout(120_000);
  context.on('request', (request) => {
    if (!request.url().replace('blob:', '').startsWith(server.url)) surprises.push(request.url());
  });
  context.on('weberror', (error) => surprises.push(error.error().message));
  context.on('dialog', (dialog) => dialog.dismiss(surprises.push('a dialog')));
  page = await context.newPage();
  await page.goto(SITE);
});

// In every test, the page only gets plain files of its own site, and throws nothing.
afterEach(async () => {
  await page.context().close();
  assert.deepEqual(surprises, []);
  for (const request of received.splice(0)) assert.match(request, /^GET \/some%20path\/[\w./-]*$/);
});

after(() => Promise.all([browser.close(), server.close()]));

const press = (name) => page.getByRole('button', { name, exact: true }).click();
const tick = (name, checked) => page.getByRole('checkbox', { name }).setChecked(checked);
const textOf = (selector) => page.locator(selector).textContent();
const cellsOf = (selector) =>
  page
    .locator(`${selector} tbody tr`)
    .evaluateAll((rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent.trim())));

/** Waits until the model is described or refused. */
const settled = () => page.locator('#model-status strong, #model-problem .problem').waitFor();

async function give(files, label = 'Choose files') {
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), press(label)]);
  const asUpload = ([name, buffer]) => ({ name, buffer, mimeType: 'application/octet-stream' });
  await chooser.setFiles(typeof files === 'string' ? files : Object.entries(files).map(asUpload));
  await settled();
}

/** As from a file manager. */
async function drop(...files) {
  const session = await page.context().newCDPSession(page);
  for (const type of ['dragEnter', 'dragOver', 'drop']) {
    await session.send('Input.dispatchDragEvent', {
      type,
      x: 20,
      y: 20,
      data: { items: [], files, dragOperationsMask: 1 },
    });
  }
}

function writeFolder(files) {
  const folder = scratchFolder();
  for (const [name, bytes] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), bytes);
  }
  return folder;
}

async function finished() {
  await page.locator('#usage, #problem .problem, #options-problem .problem').waitFor();
  assert.deepEqual(await page.locator('.problem').allTextContents(), []);
}

const convert = () => press('Convert').then(finished);

/** Resolves to the folder into which the zip was unpacked. */
async function download(start = () => page.getByRole('button', { name: /^Download/ }).click()) {
  const [saved] = await Promise.all([page.waitForEvent('download'), start()]);
  return writeFolder(unzipSync(readFileSync(await saved.path())));
}

async function runInNode(folder, feeds) {
  const model = await (await import(pathToFileURL(join(folder, 'index.js')))).load();
  return model.run(feeds).finally(() => model.release());
}

/** Downloads the result, and runs it on WebGL in a page, which spares a test the compiler. */
async function runOnWebGl(name, feeds = {}) {
  const site = await serve(await download());
  const user = await browser.newPage();
  await user.goto(`${site.url}blank`);
  const run = async ([url, feeds]) => {
    const model = await (await import(url)).load({ backend: 'webgl' });
    return Array.from((await model.run(feeds)).y.data);
  };
  return user.evaluate(run, [`/${name}/index.js`, feeds]).finally(() => Promise.all([user.close(), site.close()]));
}

async function onlyWebGl() {
  await tick('WebAssembly', false);
  await tick('WebGPU', false);
}

test('a sample is described, converted, verified, reported and downloaded, and then reads a digit in Node', async () => {
  await page.getByText('Your model never leaves this browser.').waitFor();
  await press('Digit classifier');
  await settled();
  assert.deepEqual(await cellsOf('.ports'), [
    ['image', 'float32', '[1, 1, 28, 28]'],
    ['scores', 'float32', '[1, 10]'],
  ]);
  assert.match(await textOf('.chips'), /Conv ×3.*Softmax ×1/);

  await press('Try WebAssembly earlier');
  await press('Try WebAssembly earlier');
  await page.getByLabel('Weights', { exact: false }).first().selectOption('f16');
  await convert();
  const runs = await cellsOf('#runs');
  assert.deepEqual(
    runs.map(([title]) => title),
    ['WebAssembly relaxed SIMD', 'WebAssembly SIMD128', 'WebGPU', 'WebGL 2'],
  );
  for (const [, check, time] of runs) assert.match(`${check} ${time}`, /^Verified error\s\S+ [\d.,]+ [µm]s/);
  assert.equal(
    await textOf('#command'),
    'npx netkiln digits.onnx -o digits --backend=wasm,webgpu,webgl --weights=f16 --verify --report',
  );

  const [report] = await Promise.all([page.context().waitForEvent('page'), page.getByText('Open the report').click()]);
  await report.getByText('digits.onnx').first().waitFor();
  await report.locator('svg').first().waitFor();

  const folder = await download();
  const digit = readFileSync(join(ROOT, 'examples/digits/digit.txt'), 'utf8').trim().split(/\s+/);
  const { scores } = await runInNode(join(folder, 'digits'), { image: { data: digit.map((byte) => byte / 255) } });
  assert.ok(scores.data[3] > 0.99, `${scores.data}`);
  assert.equal(readFileSync(join(folder, 'digits-example.mjs'), 'utf8'), await textOf('#usage'));
});

test('hostile-looking names stay text in the page, the lines of code, the command and the zip', async () => {
  const input = `<img src=x onerror=alert(1)>'"\\\n</script>new URL('./weights.bin', import.meta.url)`;
  const size = "n'; echo $(echo no) `x`\n\u001b[2J";
  const file = "-a'$(echo no) <b>..json";
  await give({
    [file]: graph({
      inputs: [
        { name: input, type: 'float32', dims: [size, 2] },
        { name: '__proto__', type: 'float32', dims: ['*/ `no`', 1, 1] },
      ],
      constants: [{ name: 'k', type: 'float32', dims: [2], data: [3, 5] }],
      nodes: [
        { op: 'Add', inputs: [input, '__proto__'], outputs: ['sum'] },
        { op: 'Add', inputs: ['sum', 'k'], outputs: ["'); throw 1 //"] },
      ],
      outputs: ["'); throw 1 //"],
    }),
  });
  assert.equal((await cellsOf('.ports'))[0][0], input);
  await page.locator('#dimension-fields input').first().fill('2');
  await tick('WebGL', false);
  await tick('WebGPU', false);
  await tick('Threads', true);
  await convert();
  assert.equal(await page.locator('main img, main b, main script').count(), 0);
  const checks = (await cellsOf('#runs')).map(([, check]) => check.split(' ')[0]);
  assert.deepEqual(checks, ['Verified', 'Verified', 'Untimed', 'Untimed'], 'this host sends no headers for threads');

  const example = await runProgram(process.execPath, [join(await download(), 'a-echo-no-b-example.mjs')]);
  assert.equal(example.stdout, 'Float32Array(4) [ 3, 5, 3, 5 ]\n', example.stderr);
  assert.doesNotMatch(await textOf('#usage'), /</);

  const { stdout } = await runProgram('bash', ['-c', `npx() { printf '%s\\0' "$@"; }; ${await textOf('#command')}`]);
  const flags = ['--backend=wasm', `--dim=${size}=2`, '--verify', '--threads', '--report'];
  assert.deepEqual(stdout.split('\0'), ['netkiln', `./${file}`, '-o', 'a-echo-no-b', ...flags, '']);
});

test('the keyboard alone gets from a sample to a download, at the width of a phone', async () => {
  await page.setViewportSize({ width: 375, height: 667 });
  const use = async (role, name, key) => {
    const target = page.getByRole(role, { name });
    for (let presses = 0; !(await target.evaluate((node) => node === document.activeElement)); presses++) {
      assert.ok(presses < 40, `Tab doesn't reach ${name}`);
      await page.keyboard.press('Tab');
    }
    await page.keyboard.press(key);
  };
  const assertFits = async () => assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 375);

  await assertFits();
  await use('button', 'Bracket LSTM', 'Enter');
  await settled();
  await use('button', 'Try WebGPU later', 'Space');
  await use('checkbox', 'WebAssembly', 'Space');
  await use('textbox', 'length', '4');
  await page.keyboard.press('Enter');
  await finished();
  assert.equal(await page.evaluate(() => document.activeElement.id), 'result-heading');
  assert.deepEqual((await cellsOf('.ports'))[1], ['depth', 'float32', '[4, 1]']);
  assert.match(await textOf('#command'), /--backend=webgl,webgpu --dim=length=4 /);
  await assertFits();
  const folder = await download(() => use('button', 'Download brackets.zip', 'Enter'));
  assert.match(readFileSync(join(folder, 'brackets/index.d.ts'), 'utf8'), /"characters": 'float32'/);
});

test("the compiler's download shows its progress and can be cancelled, and the next conversion works", async () => {
  const dropped = Promise.withResolvers();
  special['llvm-resources'] = (response) => response.on('close', dropped.resolve).write('the start');
  await give({ 'dense.json': DENSE });
  await press('Convert');
  await page.getByText(/^[1-9][\d.]* MB of [\d.]+ MB/).waitFor();
  assert.equal(await textOf('#status'), 'Downloading the compiler…');
  await press('Cancel');
  await dropped.promise;
  assert.equal(await textOf('#status'), 'Cancelled.');
  assert.equal(await page.evaluate(() => document.activeElement.id), 'convert');

  special = {};
  await onlyWebGl();
  await tick('Inline', true);
  await convert();
  assert.doesNotMatch(await textOf('#file-list'), /\.bin/);
  assert.deepEqual(await runOnWebGl('dense', DENSE_CASE.feeds), DENSE_CASE.y);
});

test('no result outlives its options or its model', async () => {
  const assertNoResult = async () => assert.equal(await page.locator('#result *, #running:visible').count(), 0);
  await give({ 'dense.json': DENSE });
  await onlyWebGl();
  await convert();
  await tick('Profile', true);
  await assertNoResult();
  assert.match(await textOf('#status'), /options have changed/);

  await convert();
  await press('Digit classifier');
  await assertNoResult();
  await settled();

  const asked = Promise.withResolvers();
  special['converter.wasm'] = asked.resolve;
  await press('Convert');
  const response = await asked.promise;
  await Promise.all([new Promise((done) => response.on('close', done)), press('Try WebGL 2 earlier')]);
  await assertNoResult();
});

test('bad files, sizes and choices get a message in view', async () => {
  await page.setViewportSize({ width: 375, height: 400 });
  const assertSays = async (pattern) => {
    const problem = page.getByRole('alert').locator('.problem');
    assert.match(await problem.textContent(), pattern);
    const { y, height } = await problem.boundingBox();
    assert.ok(y >= 0 && y + height <= 400, `the message lies from ${y} to ${y + height}`);
  };
  const digits = readFileSync(join(ROOT, 'examples/digits/digits.onnx'));
  for (const [files, pattern] of [
    [{ 'empty.onnx': Buffer.alloc(0) }, /empty\.onnx.*empty/],
    [{ 'cut.onnx': digits.subarray(0, 5000) }, /can't be read.*cut\.onnx/],
    [{ 'a.txt': Buffer.from('a'), 'config.json': Buffer.from('{}') }, /no \.onnx or \.tflite file, and no JSON graph/],
  ]) {
    await give(files);
    await assertSays(pattern);
    assert.equal(await page.locator('#convert').isVisible(), false);
  }

  await give({ 'dense.json': DENSE });
  await page.getByLabel('rows').fill('many');
  await press('Convert');
  await assertSays(/'many' is not a size/);
  await page.getByLabel('rows').fill('');
  await onlyWebGl();
  await tick('WebGL', false);
  await press('Convert');
  await page.getByText('No back end is chosen').waitFor();
  await assertSays(/Choose at least one/);
});

test('it says what each back end lacks, and offers only the others', async () => {
  const unary = (op, type) =>
    graph({ inputs: [{ name: 'x', type, dims: [2] }], nodes: [{ op, inputs: ['x'], outputs: ['y'] }], outputs: ['y'] });
  const offered = async () => (await page.locator('#backends label:has(:enabled)').allTextContents()).join();
  await give({ 'wide.json': unary('Neg', 'float64') });
  assert.match(await textOf('#lacks'), /^Can't run onWebGPU.*float64.*Runs onWebAssembly$/s);
  assert.equal(await offered(), 'WebAssembly');
  await give({ 'odd.json': unary('Frobnicate', 'float32') });
  assert.match(await textOf('.chips'), /Frobnicate not supported/);
  assert.equal(await offered(), '');
});

test('a TFLite file is found among others, and described', async () => {
  await give({ 'labels.txt': Buffer.from('cat'), 'small.tflite': readFileSync(writeTflite(TFLITE_SAMPLES.layers)) });
  assert.match(await textOf('.chips'), /tflite\.CONV_2D/);
  assert.match(await textOf('#lacks'), /^Runs on/);
});

test('a back end that the device lacks is named, and still converted', async () => {
  const worker = readFileSync(join(host, 'some path/browser-worker.js'));
  special['browser-worker.js'] = (response) =>
    response.setHeader('Content-Type', 'text/javascript').end(`delete WorkerNavigator.prototype.gpu;${worker}`);
  await give({ 'dense.json': DENSE });
  await tick('WebAssembly', false);
  await convert();
  const [webgpu, webgl] = await cellsOf('#runs');
  assert.match(webgpu.join(), /^WebGPU,Not on this device,WebGPU is not available/);
  assert.match(webgl.join(), /^WebGL 2,Verified/);
  assert.match(await textOf('#file-list'), /webgpu-shaders\.bin/);
});

test('where verifying finds no inputs, one can fix an input or go without', async () => {
  await give({
    'far.json': graph({
      inputs: [{ name: 'index', type: 'int32', dims: [1] }],
      constants: [
        { name: 'table', type: 'float32', data: [10, 20, 30] },
        { name: 'start', type: 'int32', data: [1000] },
      ],
      nodes: [
        { op: 'Sub', inputs: ['index', 'start'], outputs: ['place'] },
        { op: 'Gather', inputs: ['table', 'place'], outputs: ['y'] },
      ],
      outputs: ['y'],
    }),
  });
  await onlyWebGl();
  await press('Convert');
  await press('Convert without verifying');
  await finished();
  assert.match(await textOf('#result'), /not verified/);

  await tick('Verify', true);
  await press('Convert');
  await press('Fix an input');
  await page.getByLabel('Value of index').fill('1001');
  await convert();
  assert.deepEqual(await runOnWebGl('far'), [20]);
});

test('a slow verification can be skipped', async () => {
  const square = { type: 'float32', dims: [2048, 2048] };
  await give({
    'slow.json': graph({
      inputs: [{ name: 'x', ...square }],
      nodes: [0, 1, 2, 3].map((k) => ({ op: 'MatMul', inputs: [k ? `y${k - 1}` : 'x', 'x'], outputs: [`y${k}`] })),
      outputs: ['y3'],
    }),
  });
  await onlyWebGl();
  await press('Convert');
  await page.getByText('Verifying can be slow').waitFor();
  await press('Skip verification');
  await finished();
  assert.doesNotMatch(await textOf('#command'), /--verify/);
});

test('missing external data is named, and can be added file by file, also under one name in two folders', async () => {
  await give({ 'split.onnx': differenceOf('b.bin', './parts/b.bin') });
  assert.match(await textOf('#model-problem'), /^b\.bin is missing/);
  await give({ 'b.bin': floats(10, 20) }, 'Add data files');
  assert.match(await textOf('#model-problem'), /^parts\/b\.bin is missing/);
  await give({ 'b.bin': floats(1) }, 'Add data files');
  assert.match(await textOf('#model-problem'), /needs 8 bytes.*has only 4/);
  await give({ 'b.bin': floats(1, 2) }, 'Add data files');
  await onlyWebGl();
  await convert();
  assert.deepEqual(await runOnWebGl('split'), [9, 18]);
});

test('a dropped or chosen folder brings its data, and a choice among its models', async () => {
  const folder = writeFolder({
    'config.json': '{ "labels": [] }',
    'tokenizer.json': '{ "model": { "vocab": { "nodes": 1, "constants": 2 } } }',
    '._split.onnx': 'what macOS adds',
    'graph.json': graph({
      constants: [{ name: 'a', file: 'arrays/a.npy' }],
      nodes: [{ op: 'Neg', inputs: ['a'], outputs: ['y'] }],
      outputs: ['y'],
    }),
    'arrays/a.npy': npy(1, -2, 3),
    'onnx/split.onnx': differenceOf('a/data', 'b/data'),
    'onnx/a/data': floats(5, 7),
    'onnx/b/data': floats(1, 2),
  });
  await drop(folder);
  await settled();
  assert.equal(await page.locator('#which option').count(), 2);
  await onlyWebGl();
  await convert();
  assert.deepEqual(await runOnWebGl('graph'), [-1, 2, -3]);

  await page.reload();
  await give(folder, 'Choose a folder');
  await page.getByLabel('Model to convert').selectOption({ index: 1 });
  await settled();
  await onlyWebGl();
  await convert();
  assert.deepEqual(await runOnWebGl('split'), [4, 5]);
});

test('the site carries the licences of what it serves', async () => {
  await page.getByRole('link', { name: 'Licences' }).click();
  await page.getByRole('heading', { name: 'Licences' }).waitFor();
  const read = async (name) => (await fetch(await page.getByRole('link', { name }).evaluate((a) => a.href))).text();
  assert.match(await read('fflate.txt'), /MIT License/);
  assert.equal(await read('netkiln.txt'), readFileSync(join(ROOT, 'LICENSE'), 'utf8'));
  assert.match(await textOf('pre'), /ONNX.*LLVM|LLVM.*ONNX/s);
});
