// Follows the README's first screen in a new Vite project, with the commands and code that it shows.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { on, once } from 'node:events';
import { copyFileSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { browser, closeBrowser } from '../support/browser.js';
import { BIN, ROOT, runProgram, scratchFolder } from '../support/convert.js';
import { write } from '../support/files.js';
import { model, node, tensor } from '../support/onnx.js';
import { serve } from '../support/server.js';
import { TOOLS } from './project.js';

after(closeBrowser);

const readJson = (path) => JSON.parse(readFileSync(path, 'utf8'));
const TARBALL = `netkiln-${readJson(join(ROOT, 'package.json')).version}.tgz`;

const [firstScreen] = readFileSync(join(ROOT, 'README.md'), 'utf8').split('\n## ');
const blocks = Array.from(firstScreen.matchAll(/^```(\w+)\n(.*?)^```/gms), ([, language, text]) => ({
  language,
  text,
}));
/** Each block of code starts with a comment that names its file. */
const files = blocks
  .filter(({ language }) => language !== 'sh')
  .map(({ text }) => [text.match(/^\/\/ (\S+)/)[1], text]);
const commands = blocks.filter(({ language }) => language === 'sh').flatMap(({ text }) => text.trim().split('\n'));
const [install, dev, build, convert] = commands
  .filter((line) => /^np[mx] /.test(line))
  .map((line) => line.split('#')[0]);

/** A classifier with the README's names. All its sums are exact. */
const weights = Array.from({ length: 784 * 10 }, (_, k) => ((k * k) % 13) - 6);
const CLASSIFIER = model({
  inputs: { image: [1, 1, 28, 28] },
  constants: [tensor('weights', [784, 10], weights)],
  nodes: [node('Flatten', ['image'], 'pixels'), node('MatMul', ['pixels', 'weights'], 'scores')],
  outputs: { scores: [1, 10] },
});
const GREY = 0.5;
const SCORES = Array.from({ length: 10 }, (_, digit) =>
  weights.reduce((sum, weight, k) => (k % 10 === digit ? sum + GREY * weight : sum), 0),
);

const root = join(scratchFolder(), 'app');
const env = { ...process.env, NO_COLOR: '1', npm_config_audit: 'false', npm_config_prefer_offline: 'true' };

async function shell(command, cwd = root) {
  const { status, stdout, stderr } = await runProgram('sh', ['-c', command], { cwd, env });
  assert.equal(status, 0, `${command}\n${stdout}${stderr}`);
  return stdout + stderr;
}

async function scoresLoggedAt(url) {
  const page = await (await browser()).newPage();
  const predicate = (message) => message.type() === 'log';
  const [message] = await Promise.all([
    page.waitForEvent('console', { predicate, timeout: 120_000 }),
    page.goto(url, { waitUntil: 'commit' }),
  ]);
  return message
    .args()[0]
    .evaluate((scores) => [...scores])
    .finally(() => page.close());
}

/** Resolves to the scores, and to all that the server has printed. */
async function visitDevServer() {
  const server = spawn('sh', ['-c', `${dev} -- --host 127.0.0.1 --port 0`], { cwd: root, env, detached: true });
  const ended = once(server, 'close');
  let printed = '';
  for (const stream of [server.stdout, server.stderr]) {
    stream.on('data', (text) => {
      printed += text;
    });
  }
  try {
    for await (const _ of on(server.stdout, 'data', { close: ['end'] })) {
      const url = printed.match(/http:\/\/127\.0\.0\.1:\d+\//)?.[0];
      if (url) return { scores: await scoresLoggedAt(url), printed };
    }
    assert.fail(printed);
  } finally {
    if (server.exitCode === null) process.kill(-server.pid);
    await ended;
  }
}

const conversionsIn = (printed) => printed.match(/netkiln: converting src\/model\.onnx/g)?.length ?? 0;

test('the first screen leads from npm install to a result', async (t) => {
  await shell(`node "${TOOLS}/create-vite/index.js" app --template vanilla-ts --no-interactive`, join(root, '..'));
  await shell(`npm pkg set devDependencies.vite=${readJson(join(TOOLS, 'vite/package.json')).version}`);
  copyFileSync(join(BIN, '..', TARBALL), join(root, TARBALL));
  await shell(install);
  write(root, { ...Object.fromEntries(files), 'src/model.onnx': CLASSIFIER });

  await t.test('in the dev server', async () => {
    const { scores, printed } = await visitDevServer();
    assert.deepEqual(scores, SCORES);
    assert.equal(conversionsIn(printed), 1);
  });

  await t.test('in a build, which checks the types, and converts only the first time', async () => {
    rmSync(join(root, 'node_modules/.cache'), { recursive: true });
    assert.equal(conversionsIn(await shell(build)), 1);
    rmSync(join(root, 'dist'), { recursive: true });
    assert.equal(conversionsIn(await shell(build)), 0);
    const server = await serve(join(root, 'dist'));
    assert.deepEqual(await scoresLoggedAt(server.url).finally(server.close), SCORES);
  });

  await t.test('on the command line', async () => {
    assert.match(await shell(convert), /Verified/);
    assert.ok(existsSync(join(root, 'my-model/index.js')));
  });
});
