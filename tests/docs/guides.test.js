// Follows each guide in a project of its own. A block of code whose first line names a file is saved as that, and each
// command of a `console` block must print what the page shows. UPDATE=1 writes what it does print into the page.

import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { CONVERT_MODEL, convert, ROOT, runProgram, scratchFolder } from '../support/convert.js';
import { write } from '../support/files.js';
import { assertTypeChecks } from '../support/type-check.js';
import { FILES } from './models.js';

const BLOCK = /^```(\w+)\n(.*?)^```/gms;
const PAGES = [
  ...readdirSync(join(ROOT, 'docs/guides')).map((name) => `guides/${name}`),
  'contributing/worked-example.md',
];

/** Times, rounding errors, sizes and hashes differ between machines and versions, and columns move with them. */
const steady = (text) =>
  text
    .replaceAll(/[\d.]+ (ms|kB|B)\b|\d\.\de[-+]\d+/g, '#')
    .replaceAll(/(?<=[_-])[\da-f]{6,8}\b/g, '#')
    .replaceAll(/ +/g, ' ');

/** npm's warnings are about the machine's own settings. */
const env = { ...process.env, npm_config_loglevel: 'error' };

async function transcriptOf(block, cwd) {
  let transcript = '';
  for (const [line, command] of block.matchAll(/^\$ (.*)$/gm)) {
    const { stdout } = await runProgram('sh', ['-c', `{ ${command}\n} 2>&1`], { cwd, env });
    transcript += `${line}\n${stdout}`;
  }
  return transcript;
}

for (const page of PAGES) {
  test(page, async () => {
    const [path, root] = [join(ROOT, 'docs', page), scratchFolder()];
    write(root, { ...FILES, 'package.json': '{ "type": "module" }' });
    mkdirSync(join(root, 'node_modules/.bin'), { recursive: true });
    symlinkSync(CONVERT_MODEL, join(root, 'node_modules/.bin/convert-model'));

    const shown = readFileSync(path, 'utf8');
    const blocks = [];
    for (const [, language, text] of shown.matchAll(BLOCK)) {
      const [, file] = text.match(/^\/\/ (\S+\.\w+)$/m) ?? [];
      if (file && language !== 'console') write(root, { [file]: text });
      blocks.push(language === 'console' ? await transcriptOf(text, root) : text);
    }
    assert.ok(blocks.some((text) => text.startsWith('$ ')));
    const actual = shown.replaceAll(BLOCK, (_, language) => `\`\`\`${language}\n${blocks.shift()}\`\`\``);
    if (process.env.UPDATE) writeFileSync(path, actual);
    else assert.equal(steady(actual), steady(shown));
  });
}

test('the first guide has the steps of the README, which tests/plugin follows with Vite', () => {
  const [firstScreen] = readFileSync(join(ROOT, 'README.md'), 'utf8').split('\n## ');
  const guide = readFileSync(join(ROOT, 'docs/guides/first-model.md'), 'utf8');
  const steps = [...guide.matchAll(BLOCK)].filter(([, language]) => language === 'sh' || language === 'ts');
  assert.equal(steps.length, 5);
  for (const [, , text] of steps) assert.ok(firstScreen.includes(text.trim()), text);
});

test('the types catch what the API page says, and no more', async () => {
  const root = scratchFolder();
  await convert(join(ROOT, 'examples/digits/digits.onnx'), ['--backend', 'webgl'], join(root, 'digits'));
  const blocks = [...readFileSync(join(ROOT, 'docs/api.md'), 'utf8').matchAll(BLOCK)];
  write(root, { 'usage.mts': blocks.find(([, language]) => language === 'ts')[2] });
  await assertTypeChecks(root);
});
