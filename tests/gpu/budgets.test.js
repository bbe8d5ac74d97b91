// What typical networks may cost in launches, programs, code and memory. None of it needs a run.

import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { convert } from '../support/convert.js';
import { tensor } from '../support/tensors.js';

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

function mobileNetV2() {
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
  return { inputs: [{ name: 'image', type: 'float32', dims: [1, 3, 224, 224] }], constants, nodes, outputs: [scores] };
}

async function planFor(backend, graph = mobileNetV2()) {
  const folder = await convert(graph, ['--backend', backend]);
  const read = (name) => readFileSync(join(folder, name));
  return { read, ...JSON.parse(read('model.json')).backends[backend] };
}

for (const backend of ['webgl', 'webgpu']) {
  test(`MobileNetV2 on ${backend}: at most 65 launches, 20 programs and 60 KB of gzipped code`, async () => {
    const { steps, kernels, read } = await planFor(backend);
    const launches = steps.filter(({ atLoad }) => !atLoad).length;
    const bytes = gzipSync(read('index.js')).length + gzipSync(read(`${backend}-shaders.bin`)).length;
    assert.ok(launches >= 52 && launches <= 65, `${launches} launches for 52 convolutions`);
    assert.ok(kernels <= 20, `${kernels} programs`);
    assert.ok(bytes <= 60_000, `${bytes} bytes`);
  });
}

test("MobileNetV2 on wasm: memory for little more than its first depthwise layer's input and output", async () => {
  const { workingBytes } = await planFor('wasm');
  assert.ok(workingBytes <= 1.2 * 2 * 112 * 112 * 32 * 4, `${workingBytes} bytes`);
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
