// What needs no compiler: usage, bad input and --inspect.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { convertModel, ROOT, scratchFolder, summaryOf, withSettings, writeGraph } from '../support/convert.js';
import { assertFails, SCALED } from './fixtures.js';

const model = writeGraph(SCALED);
const unsupported = writeGraph({
  ...SCALED,
  nodes: [
    { op: 'StringNormalizer', inputs: ['x'], outputs: ['noise'] },
    { op: 'RegexFullMatch', inputs: ['noise'], outputs: ['y'] },
  ],
});

test('--help and the manual name the same flags', async () => {
  const { status, stdout } = await convertModel(['--help']);
  assert.equal(status, 0);
  const flags = (text, pattern) => new Set(Array.from(text.matchAll(pattern), ([, flag]) => flag));
  const manual = readFileSync(join(ROOT, 'docs/command-line.md'), 'utf8');
  assert.deepEqual(flags(stdout, /^ +(?:-h, +)?(--?[a-z-]+)/gm), flags(manual, /^\| `(--?[a-z-]+)/gm));
});

test('--version prints a version', async () => {
  assert.match((await convertModel(['--version'])).stdout, /^convert-model \(netkiln\) \d+\.\d+\.\d+\n$/);
});

for (const [flags, message] of [
  [['--fast'], /--fast/],
  [['second.onnx'], /second\.onnx/],
  [['-o'], /-o/],
  [['-o', ''], /-o/],
  [['--backend', 'cuda'], /--backend.*wasm.*'cuda'/],
  [['--backend', 'wasm,wasm'], /twice/],
  [['--kernels', 'fast'], /tuned\|eigen/],
  [['--weights', 'int2'], /f32\|f16\|int8\|int4/],
  [['--activations', 'int8'], /--activations.*needs --weights int8 or --weights int4/],
  [['--activations', 'int8', '--weights', 'f16'], /needs --weights int8/],
  [['--shape', '1,3'], /INPUT=/],
  [['--shape', 'x=1,three'], /'three' is not a size/],
  [['--shape', 'x=1,,3'], /'' is not a size/],
  [['--dim', 'batch=-1'], /'-1' is not a size/],
  [['--dim', 'batch=99999999999999999999'], /is not a size/],
  [['--dim', 'batch=1', '--dim', 'batch=2'], /'batch' has two values/],
  [['--inline', '--threads'], /--threads.*--inline|--inline.*--threads/],
  [['--inspect', '--verify'], /--verify/],
]) {
  test(`wrong usage: ${flags.join(' ')}`, () => assertFails([model, ...flags], 2, message));
}
test('wrong usage: no model', () => assertFails([], 2, /MODEL/));

test('bad input names its cause, and writes nothing', async () => {
  const cwd = scratchFolder();
  const garbage = join(scratchFolder(), 'garbage.onnx');
  writeFileSync(garbage, 'not a model');
  const huge = writeGraph({ ...SCALED, inputs: SCALED.inputs.map((input) => ({ ...input, dims: [300_000_000] })) });
  for (const [args, message, settings] of [
    [['missing.onnx'], /missing\.onnx/],
    [[garbage], /garbage\.onnx/],
    [[unsupported], /^(?=.*StringNormalizer)(?=.*RegexFullMatch)/s],
    [[model, '--shape', 'z=1'], /'z'/],
    [[model, '--dim', 'steps=1'], /steps/],
    [[model, '--verify', 'no such folder'], /no such folder/],
    [[huge], /needs 2400 MB, more than the 2 GiB/],
    [[model], /cannot make a folder in \/nowhere/, { TMPDIR: '/nowhere' }],
    [[model, '-o', garbage], /garbage\.onnx is not a folder/],
  ]) {
    await assertFails(args, 1, message, { cwd, ...withSettings(settings) });
  }
  assert.deepEqual(readdirSync(cwd), []);
});

test('--inspect describes a model, and writes nothing', async () => {
  const cwd = scratchFolder();
  const { inputs, outputs, operators, lacks } = await summaryOf([model, '--inspect'], { cwd });
  assert.deepEqual(inputs[0], { name: 'x', type: 'float32', shape: ['batch', 3] });
  assert.deepEqual(outputs, [{ name: 'y', type: 'float32', shape: ['batch', 3] }]);
  assert.deepEqual(operators.map(({ name, count }) => `${count} ${name}`).sort(), ['1 Mul', '1 Relu']);
  assert.deepEqual(lacks.wasm, []);
  assert.deepEqual(readdirSync(cwd), []);
});

test('--inspect lists what is lacking', async () => {
  const { status, stdout } = await convertModel([unsupported, '--inspect']);
  assert.equal(status, 0);
  assert.match(stdout, /RegexFullMatch +1 +not supported/);
  assert.match(stdout, /wasm +lacks: StringNormalizer/);
});

test('--shape, --dim and --constant bind inputs, whatever their names hold', async () => {
  const name = 'a=b:0/c.d';
  const odd = writeGraph({
    inputs: [{ name, type: 'float32', dims: ['rows', null] }, SCALED.inputs[1]],
    nodes: [{ op: 'Mul', inputs: [name, 'scale'], outputs: ['y'] }],
    outputs: ['y'],
  });
  const shapes = async (...flags) => (await summaryOf([...flags, odd, '--inspect'])).inputs.map(({ shape }) => shape);
  assert.deepEqual(await shapes('--shape', `${name}=4,5`), [[4, 5], []]);
  assert.deepEqual(await shapes('--shape', `${name}=[4, 5]`, '--shape', 'scale='), [[4, 5], []]);
  assert.deepEqual(await shapes('--dim', 'rows=7', '--constant', 'scale=2'), [[7, `${name}:1`]]);
});

test('--to-json writes a graph that reads back the same', async () => {
  const copy = join(scratchFolder(), 'copy.json');
  assert.equal((await summaryOf([model, '--to-json', copy])).graph, copy);
  assert.deepEqual({ ...(await summaryOf([copy, '--inspect'])), model }, await summaryOf([model, '--inspect']));
});

test('control characters in names never reach the terminal', async () => {
  const name = 'é\u001b[2J\u009b\r\u0007';
  const graph = { inputs: [{ name, type: 'float32', dims: [name] }], nodes: [], outputs: [name] };
  const { stdout } = await convertModel([writeGraph(graph), '--inspect']);
  const { stderr } = await convertModel([writeGraph({ ...graph, inputs: [] })], { cwd: scratchFolder() });
  assert.ok(stdout.includes(String.raw`é\x1b[2J\x9b\x0d\x07`), stdout);
  assert.match(stderr, /é/);
  assert.doesNotMatch((stdout + stderr).replaceAll('\n', ''), /\p{Cc}/u);
  assert.equal((await summaryOf([writeGraph(graph), '--inspect'])).inputs[0].name, name);
});
