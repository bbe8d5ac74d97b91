// Names are data: those of tensors, nodes, dimensions and files reach the user as they are, and never become code.

import assert from 'node:assert/strict';
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, test } from 'node:test';
import { closeBrowser, openPage } from '../support/browser.js';
import { convert, scratchFolder, writeGraph } from '../support/convert.js';
import { snapshot } from '../support/files.js';
import { tensor } from '../support/tensors.js';
import { assertTypeChecks } from '../support/type-check.js';
import { importFolder, openHost } from './hosts.js';

after(closeBrowser);

const NAMES = [
  '__proto__',
  'toString',
  `it's "quoted" \\`,
  '*/ throw 1 /*',
  '</script><!--',
  // biome-ignore lint/suspicious/noTemplateCurlyInString: the point of this name
  '`${process.exit(1)}`',
  'two\nlines\u2028\0',
  '{} {0} $& %s {{name}}',
  '名前 😀',
];
const FILE_NAME = `-"$(exit 1)" <script>\n{{style}} é.json`;
const BACKENDS = ['wasm', 'webgl', 'webgpu'];

/** Each name is an input's, its dimension's and a node's. The first is an output's too. An index can be out of range. */
function convertWith(names, file) {
  const graph = {
    inputs: [
      ...names.map((name) => ({ name, type: 'float32', dims: [name] })),
      { name: 'index', type: 'int32', dims: [1] },
    ],
    nodes: names.map((name) => ({ op: 'Gather', name, inputs: [name, 'index'], outputs: [`${name} out`] })),
    outputs: [names[0], ...names.map((name) => `${name} out`)],
  };
  const flags = ['--backend', BACKENDS.join(), '--profile', '--emit-source', '--report'];
  return convert(writeGraph(graph, join(scratchFolder(), file)), flags);
}

const odd = await convertWith(NAMES, FILE_NAME);
const textOf = (name) => readFileSync(join(odd, name), 'utf8');

test('C++, shaders and package.json are the same as with plain names', async () => {
  const plain = await convertWith(Array.from('abcdefghi'), 'plain.json');
  // The module's id is a hash of the plan, which has the names.
  const sourcesOf = (folder) => JSON.stringify(snapshot(join(folder, 'source'))).replace(/(?<= id\(\) \{)[^}]*/, '');
  for (const file of [/"model\.cpp"/, /"webgl\/\w+/, /"webgpu\/\w+/]) assert.match(sourcesOf(odd), file);
  assert.equal(sourcesOf(odd), sourcesOf(plain));
  assert.equal(textOf('package.json'), readFileSync(join(plain, 'package.json'), 'utf8'));
});

test('index.js can stand inside a script element, and model.json has the names', () => {
  assert.doesNotMatch(textOf('index.js'), /<\/script|<!--|[^\n -~]/);
  assert.deepEqual(
    JSON.parse(textOf('model.json')).inputs.slice(0, -1),
    NAMES.map((name) => ({ name, type: 'float32', shape: [name] })),
  );
});

for (const backend of BACKENDS) {
  test(`names reach metadata, results, messages and the profile on ${backend}`, async (t) => {
    const host = await openHost(t, 'chromium', odd);
    const seen = await host.evaluate(async ({ load }, backend) => {
      const model = await load({ backend });
      const entries = model.inputNames.slice(0, -1).map((name, i) => [name, { data: [-1, i], dims: [2] }]);
      const feeds = (index) => Object.fromEntries([...entries, ['index', { data: [index] }]]);
      const outputs = await model.run(feeds(1));
      return {
        dimensions: model.inputMetadata.slice(0, -1).map(({ name, shape }) => [name, ...shape]),
        outputs: Object.entries(outputs).map(([name, { data }]) => [name, ...data]),
        nodes: model.profile().flatMap(({ nodes }) => nodes),
        refusal: await model.run(feeds(2)).catch(({ message }) => message),
      };
    }, backend);
    assert.deepEqual(
      seen.dimensions,
      NAMES.map((name) => [name, name]),
    );
    assert.deepEqual(seen.outputs, [['__proto__', -1, 0], ...NAMES.map((name, i) => [`${name} out`, i])]);
    assert.deepEqual(new Set(seen.nodes), new Set(NAMES.map((name) => `Gather '${name}'`)));
    assert.match(seen.refusal, /Gather '__proto__'/);
  });
}

test("a name of Object's own is missing unless it is fed, and leaves the results' prototype alone", async () => {
  const model = await (await importFolder(odd)).load();
  const entries = [...NAMES.map((name) => [name, tensor([1], [1])]), ['index', { data: [0] }]];
  const feeds = Object.fromEntries(entries);
  for (const outputs of [await model.run(feeds, model.outputNames), model.runSync(feeds, {})]) {
    assert.deepEqual(Object.keys(outputs), model.outputNames);
    assert.equal(Object.getPrototypeOf(outputs), Object.prototype);
  }
  for (const missing of [0, 1]) {
    await assert.rejects(model.run(Object.fromEntries(entries.toSpliced(missing, 1))), { message: /is missing/ });
  }
});

test('the types have the names', async () => {
  const project = scratchFolder();
  cpSync(odd, join(project, 'odd'), { recursive: true });
  const uses = NAMES.map((name) => `outputs[${JSON.stringify(`${name} out`)}].data satisfies Float32Array;`);
  const start = "import { load } from './odd/index.js';\nconst outputs = await (await load()).run({} as never);";
  writeFileSync(join(project, 'usage.mts'), [start, ...uses].join('\n'));
  await assertTypeChecks(project);
});

test("the report shows the file's name and the others as text", async (t) => {
  const { server } = await openHost(t, 'chromium', odd);
  const page = await openPage(`${server.url}report.html`);
  assert.equal(await page.textContent('#title'), FILE_NAME);
  for (const backend of BACKENDS) {
    await page.getByRole('button', { name: backend }).click();
    for (const part of ['#inputs', '#sizes', '#kernels']) {
      const text = await page.textContent(part);
      for (const name of NAMES) assert.ok(text.includes(name), `${part} lacks ${name} on ${backend}`);
    }
  }
  assert.deepEqual(await page.pageErrors(), []);
});

test('a name that is not UTF-8 is shown with a replacement character, unless two would then be one', async () => {
  const field = (number, ...parts) => {
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part, 'latin1')));
    return Buffer.concat([Buffer.of((number << 3) | 2, bytes.length), bytes]);
  };
  const floatScalar = (number, name) => field(number, field(1, name), field(2, field(1, [8, 1], field(2))));
  const onnx = (a, b) => {
    const add = field(1, field(1, a), field(1, b), field(2, 'y'), field(4, 'Add'));
    const graph = field(7, add, floatScalar(11, a), floatScalar(11, b), floatScalar(12, 'y'));
    const path = join(scratchFolder(), 'latin.onnx');
    writeFileSync(path, Buffer.concat([Buffer.of(8, 8), graph, field(8, [16, 17])]));
    return path;
  };
  const model = await (await importFolder(await convert(onnx('caf\xe9', 'b')))).load();
  assert.deepEqual((await model.run({ 'caf\ufffd': { data: [1] }, b: { data: [2] } })).y, tensor([], [3]));
  await assert.rejects(convert(onnx('caf\xe9', 'caf\xe8')), { status: 1, message: /not UTF-8/ });
});
