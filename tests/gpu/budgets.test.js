// What typical networks may cost in launches, programs, code and memory. None of it needs a run.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { convert } from '../support/convert.js';
import { runOnce } from '../support/session.js';
import { seeded, tensor } from '../support/tensors.js';

/** Expansion, channels, repeats and first stride. */
const STAGES = [
  [1, 16, 1, 1],
  [6, 24, 2, 2],
  [6, 32, 3, 2],
  [6, 64, 4, 2],
  [6, 96, 3, 1],
  [6, 160, 3, 2],
  [6, 320, 1, 1],
];

function mobileNetV2(dims = [1, 3, 224, 224]) {
  const nodes = [];
  const constants = [];
  const constant = (value) => {
    const name = `c${constants.length}`;
    constants.push({ name, ...value });
    return name;
  };
  const node = (op, inputs, attributes) => {
    const name = `v${nodes.length}`;
    nodes.push({ op, inputs, attributes, outputs: [name] });
    return name;
  };
  // Written as shapes, to keep the file small.
  const weights = (...dims) =>
    node('ConstantOfShape', [constant(tensor([dims.length], dims, 'int64'))], { value: tensor([1], [0.5]) });
  const bias = (length) => constant(tensor([length], Float32Array.from(Array(length).keys())));
  const limits = [0, 6].map((limit) => constant(tensor([], [limit])));
  const relu6 = (x) => node('Clip', [x, ...limits]);
  const conv = (x, from, to, side = 1, stride = 1, group = 1) =>
    node('Conv', [x, weights(to, from / group, side, side), bias(to)], {
      group,
      strides: [stride, stride],
      pads: Array(4).fill(side >> 1),
    });

  let channels = 32;
  let x = relu6(conv('image', 3, channels, 3, 2));
  for (const [expansion, to, repeats, stride] of STAGES) {
    for (let k = 0; k < repeats; ++k, channels = to) {
      const wide = channels * expansion;
      const expanded = expansion > 1 ? relu6(conv(x, channels, wide)) : x;
      const result = conv(relu6(conv(expanded, wide, wide, 3, k === 0 ? stride : 1, wide)), wide, to);
      x = k === 0 ? result : node('Add', [x, result]);
    }
  }
  const features = node('GlobalAveragePool', [relu6(conv(x, channels, 1280))]);
  const scores = node('Linear', [features, weights(1280, 1000), bias(1000)]);
  return { inputs: [{ name: 'image', type: 'float32', dims }], constants, nodes, outputs: [scores] };
}

async function planFor(backend, graph = mobileNetV2()) {
  const folder = await convert(graph, ['--backend', backend]);
  const read = (name) => readFileSync(join(folder, name));
  return { folder, read, ...JSON.parse(read('model.json')).backends[backend] };
}

for (const [backend, mostBytes] of Object.entries({ webgl: 22_000, webgpu: 25_000 })) {
  test(`MobileNetV2 on ${backend}: at most 58 launches, 12 programs and ${mostBytes} bytes of gzipped code`, async () => {
    const { steps, kernels, read } = await planFor(backend);
    const launches = steps.filter(({ atLoad }) => !atLoad).length;
    const bytes = gzipSync(read('index.js')).length + gzipSync(read(`${backend}-shaders.bin`)).length;
    assert.ok(launches >= 52 && launches <= 58, `${launches} launches for 52 convolutions`);
    assert.ok(kernels <= 12, `${kernels} programs`);
    assert.ok(bytes <= mostBytes, `${bytes} bytes`);
  });
}

test("MobileNetV2 on wasm: memory for little more than its first depthwise layer's input and output", async () => {
  const { workingBytes } = await planFor('wasm');
  assert.ok(workingBytes <= 1.2 * 2 * 112 * 112 * 32 * 4, `${workingBytes} bytes`);
});

/** Asserts that a graph whose input has `open` dims takes little more memory for a run than with `dims` fixed. */
async function assertATenthMore(graphOf, open, dims) {
  const { workingBytes } = await planFor('wasm', graphOf(dims));
  const { folder, read, weightBytes } = await planFor('wasm', graphOf(open));
  const { Memory } = WebAssembly;
  let memory;
  WebAssembly.Memory = new Proxy(Memory, { construct: (_, args) => (memory = new Memory(...args)) });
  await runOnce(folder, { image: tensor(dims, new Float32Array(dims.reduce((a, b) => a * b))) });
  WebAssembly.Memory = Memory;
  // Before the heap lie the module's own page and the stack.
  const used = memory.buffer.byteLength - 65536 - Number(/"stackBytes":(\d+)/.exec(read('index.js'))[1]) - weightBytes;
  assert.ok(used > 0.9 * workingBytes && used <= 1.1 * workingBytes, `${used} bytes against ${workingBytes}`);
}

test('with open sizes, it takes at most a tenth more', () =>
  assertATenthMore(mobileNetV2, ['batch', 3, 'height', 'width'], [1, 3, 224, 224]));

test('so does a network of fixed sizes behind a Resize', () => {
  const weights = (name, dims) => ({ name, ...seeded(1)(dims) });
  const conv = (inputs, output) => ({ op: 'Conv', inputs, outputs: [output], attributes: { pads: [1, 1, 1, 1] } });
  const graphOf = (dims) => ({
    inputs: [{ name: 'image', type: 'float32', dims }],
    constants: [
      weights('first', [16, 3, 3, 3]),
      weights('second', [16, 16, 3, 3]),
      { name: 'sizes', ...tensor([4], [1, 3, 224, 224], 'int64') },
    ],
    nodes: [
      { op: 'Resize', inputs: ['image', '', '', 'sizes'], outputs: ['small'], attributes: { mode: 'linear' } },
      conv(['small', 'first'], 'a'),
      conv(['a', 'second'], 'b'),
      { op: 'GlobalMaxPool', inputs: ['b'], outputs: ['y'] },
    ],
    outputs: ['y'],
  });
  return assertATenthMore(graphOf, [1, 3, 'height', 'width'], [1, 3, 480, 640]);
});

test('a Slice to 10^9, as TensorFlow exports "to the end", keeps an open size and costs no step', async () => {
  const graph = {
    inputs: [{ name: 'x', type: 'float32', dims: ['batch', 8] }],
    constants: [
      { name: 'starts', ...tensor([2], [0, 0], 'int64') },
      { name: 'ends', ...tensor([2], [1e9, 1e9], 'int64') },
    ],
    nodes: [
      { op: 'Slice', inputs: ['x', 'starts', 'ends'], outputs: ['all'] },
      { op: 'Softmax', inputs: ['all'], outputs: ['y'] },
    ],
    outputs: ['y'],
  };
  const { steps, tensors } = await planFor('webgpu', graph);
  assert.deepEqual(
    steps.map(({ outputs }) => tensors[outputs[0]].shape),
    [['batch', 8]],
  );
});

test('normalisations that differ only in epsilon share one kernel', async () => {
  const names = Array.from({ length: 20 }, (_, k) => k);
  const graph = {
    inputs: names.map((k) => ({ name: `x${k}`, type: 'float32', dims: [8, 16] })),
    constants: [{ name: 'scale', ...seeded(1)([16]) }],
    nodes: names.map((k) => ({
      op: 'LayerNormalization',
      inputs: [`x${k}`, 'scale'],
      outputs: [`y${k}`],
      attributes: { epsilon: (k + 1) / 1000 },
    })),
    outputs: names.map((k) => `y${k}`),
  };
  for (const backend of ['wasm', 'webgpu']) assert.equal((await planFor(backend, graph)).kernels, 1, backend);
});

/** 200 independent nodes, the second operand of each a scalar of its own. */
function byScalars(op, type, scalar, attributes) {
  const names = Array.from({ length: 200 }, (_, k) => k);
  return {
    inputs: names.map((k) => ({ name: `x${k}`, type, dims: [16] })),
    constants: names.map((k) => ({ name: `c${k}`, ...tensor([], [scalar(k)], type) })),
    nodes: names.map((k) => ({ op, inputs: [`x${k}`, `c${k}`], outputs: [`y${k}`], attributes })),
    outputs: names.map((k) => `y${k}`),
  };
}

test('200 divisions by different integers share one shader', async () => {
  const graphs = {
    Div: byScalars('Div', 'int32', (k) => k + 100),
    Mod: byScalars('Mod', 'int32', (k) => -1000 - k, { fmod: 1 }),
  };
  for (const [op, graph] of Object.entries(graphs)) {
    for (const backend of ['webgl', 'webgpu']) {
      assert.equal((await planFor(backend, graph)).kernels, 1, `${op} on ${backend}`);
    }
  }
});

test('200 products by different numbers share one kernel', async () => {
  const kinds = [
    ['float32', 0.37],
    ['int32', 7],
    ['int64', 11],
    ['uint8', 1],
  ];
  for (const [type, factor] of kinds) {
    const graph = byScalars('Mul', type, (k) => (k + 5) * factor);
    // A GPU checks 64-bit products for overflow, in kernels of their own.
    for (const backend of type === 'int64' ? ['wasm'] : ['wasm', 'webgl', 'webgpu']) {
      assert.equal((await planFor(backend, graph)).kernels, 1, `${type} on ${backend}`);
    }
  }
});

test('an exported GELU, and what follows a softmax, cost no launch of their own', async () => {
  const node = (op, inputs, output) => ({ op, inputs, outputs: [output] });
  const scalars = { root: Math.SQRT2, one: 1, half: 0.5 };
  const graph = {
    inputs: ['x', 'w'].map((name) => ({ name, type: 'float32', dims: [8, 8] })),
    constants: Object.entries(scalars).map(([name, value]) => ({ name, ...tensor([], [value]) })),
    nodes: [
      node('MatMul', ['x', 'w'], 'h'),
      node('Div', ['h', 'root'], 'scaled'),
      node('Erf', ['scaled'], 'erf'),
      node('Add', ['erf', 'one'], 'gate'),
      node('Mul', ['h', 'gate'], 'twice'),
      node('Mul', ['twice', 'half'], 'gelu'),
      node('Softmax', ['gelu'], 'weights'),
      node('Sqrt', ['weights'], 'y'),
    ],
    outputs: ['y'],
  };
  const { steps } = await planFor('webgpu', graph);
  assert.deepEqual(
    steps.map(({ kernel }) => kernel.split('_')[0]),
    ['product', 'softmax'],
  );
});

test("the lanes past a row's end have no say in the length of a loop", async () => {
  const graph = {
    inputs: [
      { name: 'x', type: 'float32', dims: ['rows', 'columns'] },
      { name: 'at', type: 'int64', dims: ['updates', 1] },
      { name: 'new', type: 'float32', dims: ['updates', 1] },
    ],
    nodes: [
      {
        op: 'ScatterElements',
        inputs: ['x', 'at', 'new'],
        outputs: ['scattered'],
        attributes: { axis: 1, reduction: 'add' },
      },
      { op: 'Transpose', inputs: ['scattered'], outputs: ['y'] },
    ],
    outputs: ['y'],
  };
  const shaders = (await planFor('webgpu', graph)).read('webgpu-shaders.bin').toString().split('\0');
  // These loop as often as the largest of four lanes asks.
  const loops = shaders.flatMap((code) => [...code.matchAll(/max\((v\d+)\.x, \1\.y\)[^{]*for \(var[^{]*\+= 1/g)]);
  assert.ok(loops.length > 0);
  for (const { 1: extent, input } of loops) assert.match(input, new RegExp(`let ${extent} = select\\(vec4i\\(0i\\)`));
});
