// The options whose work the package does in its own way. tests/cli/verify.test.js has --threads and --verify.

import assert from 'node:assert/strict';
import { readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { browserPlaces, findBrowser } from '../../converter/assets/verify/browser.ts';
import { assertFails, SCALED } from '../cli/fixtures.js';
import { runProgram, scratchFolder, summaryOf, withSettings, writeGraph } from '../support/convert.js';
import { mockTool } from '../support/files.js';
import { denseModel } from '../support/onnx.js';
import { runOnce } from '../support/session.js';
import { assertOutputs, tensor } from '../support/tensors.js';
import { BARE, INSTALLED } from './installed.js';

test('--kernels eigen, with --inline, --report and --emit-source', async () => {
  const out = scratchFolder();
  const square = writeGraph({
    inputs: [{ name: 'x', type: 'float32', dims: [9, 9] }],
    nodes: [{ op: 'MatMul', inputs: ['x', 'x'], outputs: ['y'] }],
    outputs: ['y'],
  });
  const { files } = await summaryOf([square, '-o', out, '--kernels', 'eigen', '--inline', '--report', '--emit-source']);
  assert.deepEqual(
    Object.keys(files).filter((name) => /\.(wasm|bin|html)$/.test(name)),
    ['report.html'],
  );
  assert.match(readFileSync(join(out, 'source/model.cpp'), 'utf8'), /eigen/);

  // With x[i][j] = i + j, y[i][j] is the sum of (i + k)(k + j) for k below 9.
  const matrix = (at) =>
    tensor(
      [9, 9],
      Array.from({ length: 81 }, (_, k) => at(Math.floor(k / 9), k % 9)),
    );
  for (const relaxedSimd of [true, false]) {
    const outputs = await runOnce(out, { x: matrix((i, j) => i + j) }, { relaxedSimd });
    assertOutputs(outputs, { y: matrix((i, j) => 9 * i * j + 36 * (i + j) + 204) });
  }
});

test('a model that is too large for the package is sent to the native build', async () => {
  // These two matrices are just within netkiln's limits, and fill the address space before any work is done on them.
  const [cwd, width] = [scratchFolder(), 23150];
  writeFileSync(join(cwd, 'model.onnx'), denseModel(width, ['data', 'data']));
  writeFileSync(join(cwd, 'data'), '');
  truncateSync(join(cwd, 'data'), 4 * width * width);
  await assertFails(['model.onnx', '--backend', 'webgpu'], 1, /^convert-model: [^\n]*native build[^\n]*\n$/, { cwd });
});

test('--verify on a GPU back end says so if there is no browser', async (t) => {
  const args = [writeGraph(SCALED), '-o', scratchFolder(), '--backend', 'webgl', '--verify'];
  const message = /names \/nowhere, which is not a program\.\s+--verify runs GPU back ends in Chrome, Edge or Chromium/;
  await assertFails(args, 1, message, withSettings({ NETKILN_BROWSER: '/nowhere' }));

  // Linux always looks in /usr/bin, where the tests' own browser is.
  t.mock.property(process, 'platform', 'win32');
  t.mock.property(process, 'env', {});
  assert.throws(findBrowser, /Chrome, Edge or Chromium\. None was found: install one of them, or name it/);
});

test("a relative path to the browser starts from the user's folder", async () => {
  const cwd = dirname(mockTool('browser', 'echo "this is my browser" >&2'));
  const args = [join(INSTALLED, 'dist/cli.js'), writeGraph(SCALED), '--backend', 'webgl', '--verify'];
  for (const settings of ['NETKILN_BROWSER=./browser', 'NETKILN_BROWSER=browser PATH=.:$PATH']) {
    const { stderr } = await runProgram(BARE, ['/bin/sh', '-c', `${settings} exec node "$@"`, 'sh', ...args], { cwd });
    assert.match(stderr, /ended early\s+this is my browser/);
  }
});

test('Chrome, Edge and Chromium are looked for where each system has them', () => {
  const windows = {
    PROGRAMFILES: 'C:\\Apps',
    'PROGRAMFILES(X86)': 'C:\\Old',
    LOCALAPPDATA: 'D:\\Own',
    PATH: 'C:\\a;C:\\b',
  };
  for (const [platform, env, ...expected] of [
    ['linux', { PATH: '/opt/a:/opt/b' }, '/opt/b/google-chrome', '/usr/bin/microsoft-edge', '/snap/bin/chromium'],
    [
      'darwin',
      { HOME: '/Users/u' },
      '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
      '/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge',
      '/Users/u/Applications/Chromium.app/Contents/MacOS/Chromium',
    ],
    [
      'win32',
      windows,
      'C:\\Apps\\Google\\Chrome\\Application\\chrome.exe',
      'C:\\Old\\Microsoft\\Edge\\Application\\msedge.exe',
      'D:\\Own\\Chromium\\Application\\chrome.exe',
    ],
    ['win32', { ...windows, NETKILN_BROWSER: 'brave' }, 'C:\\b\\brave.exe'],
  ]) {
    const places = browserPlaces(platform, env);
    assert.deepEqual(
      expected.filter((place) => !places.includes(place)),
      [],
    );
  }
  assert.deepEqual(browserPlaces('linux', { PATH: '/opt/a', NETKILN_BROWSER: '/opt/mine' }), ['/opt/mine']);
});
