// TFLite files. `make tflite-models` compares real ones with LiteRT.

import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { zipSync } from 'fflate';
import { loadGraph } from '../runtime/folders.js';
import { scratchFolder, summaryOf } from '../support/convert.js';
import { assertOutputs, tensor } from '../support/tensors.js';
import { TFLITE_SAMPLES, writeTflite } from '../support/tflite.js';
import { assertFails } from './fixtures.js';

const { layers, quantised, sparse, flow } = TFLITE_SAMPLES;
const layersFile = writeTflite(layers);

function fileOf(name, bytes) {
  const path = join(scratchFolder(), name);
  writeFileSync(path, bytes);
  return path;
}

const refuses = (path, message, flags = []) =>
  assertFails([path, '-o', join(scratchFolder(), 'out'), ...flags], 1, message);

test("ports have the default signature's names, and weights may be float16 or int8", async () => {
  const model = await loadGraph(layersFile);
  assert.deepEqual([model.inputNames, model.outputNames], [['image'], ['scores']]);
  // The first image's features are (2, 4), (2, 0), (5, 6) and (4, 0), and the second's all (0, 1).
  const image = tensor([2, 2, 2, 1], [1, 2, 3, 4, 0, 0, 0, 0]);
  assertOutputs(await model.run({ image }), { scores: tensor([2, 2], [26, 5, 0, 0]) });
});

test('--signature chooses another, whose output may share a name with an input', async () => {
  const model = await loadGraph(layersFile, ['--signature', 'negate']);
  assertOutputs(await model.run({ x: tensor([2], [1, -2]) }), { x: tensor([2], [-1, 2]) });
  await refuses(layersFile, /no signature 'negat'.*negate/, ['--signature', 'negat']);
});

test('quantised ports keep their types, and results saturate', async () => {
  const model = await loadGraph(writeTflite(quantised));
  // x is 1, 2 and -1, so y is 2, 5 and 200.
  const expected = { y: tensor([1, 3], [108, 120, 255], 'uint8'), z: tensor([1, 3], [-20, -8, 127], 'int8') };
  assertOutputs(await model.run({ x: tensor([1, 3], [130, 132, 126], 'uint8') }), expected);
});

test("sparse weights, and MediaPipe's transposed convolution", async () => {
  const model = await loadGraph(writeTflite(sparse));
  const x = tensor([1, 1, 2, 3], [1, 2, 3, 4, 5, 6]);
  assertOutputs(await model.run({ x }), { wider: tensor([1, 1, 4, 1], [101, 108, 110, 106]) });
});

test('loops and branches follow the feeds, and a variable is state', async () => {
  const model = await loadGraph(writeTflite(flow));
  const total = async (x, flag) => (await model.run({ x: { data: [x] }, flag: { data: [flag] } })).total.data[0];
  assert.deepEqual([await total(2, false), await total(10, true), await total(500, false)], [256, 156, 656]);
  await model.reset();
  assert.equal(await total(10, false), 100);
});

test('--inspect lists the operators, whatever the file is called', async () => {
  const { opset, operators, outputs, lacks } = await summaryOf([
    fileOf('model.bin', readFileSync(layersFile)),
    '--inspect',
  ]);
  assert.equal(opset, 0);
  assert.deepEqual(
    operators.find(({ name }) => name === 'tflite.CONV_2D'),
    { name: 'tflite.CONV_2D', count: 1, supported: true },
  );
  assert.deepEqual(outputs, [{ name: 'scores', type: 'float32', shape: ['image:0', 2] }]);
  assert.deepEqual(lacks, { wasm: [], webgl: [], webgpu: [] });
});

const chain = (...operators) => ({
  graphs: [
    {
      tensors: Object.fromEntries(Array.from('abcde', (name) => [name, { dims: [2] }])),
      inputs: 'a',
      outputs: operators.at(-1)[2],
      operators,
    },
  ],
});

test('custom and Flex operators are listed at once, with the command that cuts them off', async () => {
  const path = writeTflite(
    chain(['NEG', 'a', 'b'], ['EXP', 'b', 'c'], ['FlexErf', 'c', 'd'], ['TFLite_Detection_PostProcess', 'd', 'e']),
  );
  await refuses(
    path,
    /custom\.FlexErf.*SELECT_TF_OPS.*\n.*custom\.TFLite_Detection_PostProcess.*\n.*\n.*convert-model \S+ --outputs c$/m,
  );
  assert.deepEqual((await summaryOf([path, '--outputs', 'c', '--inspect'])).lacks.wasm, []);
});

test('the summary says what quantised ports stand for, also where a cut makes them', async () => {
  const { inputs, outputs } = await summaryOf([writeTflite(quantised), '--outputs', 'y', '--inputs', 'x', '--inspect']);
  assert.deepEqual(
    [...inputs, ...outputs].map(({ scale, zeroPoint }) => [scale, zeroPoint]),
    [
      [0.5, 128],
      [0.25, 100],
    ],
  );
});

test("TensorFlow 1's uint8 weights for floats are signed", async () => {
  const w = { dims: [1, 2], type: 'uint8', data: [255, 3], quantization: { scale: [0.5], zero_point: [0] } };
  const operators = [['FULLY_CONNECTED', 'x w none', 'y', { FullyConnectedOptions: {} }]];
  const model = await loadGraph(
    writeTflite({
      graphs: [{ tensors: { x: { dims: [1, 2] }, w, y: { dims: [1, 1] } }, inputs: 'x', outputs: 'y', operators }],
    }),
  );
  assertOutputs(await model.run({ x: { data: [10, 2] } }), { y: tensor([1, 1], [-2]) });
});

test('an operator that lacks complex numbers is listed too, and the cut keeps both parts and the signature', async () => {
  const complex = { dims: [1, 2], type: 'complex64' };
  const tensors = {
    x: { dims: [1, 2] },
    sizes: { dims: [2], type: 'int32', data: [1, 2] },
    e: { dims: [1, 2] },
    f: complex,
    g: complex,
    y: { dims: [1, 2] },
  };
  const operators = [
    ['NEG', 'x', 'e'],
    ['RFFT2D', 'e sizes', 'f'],
    ['MUL', 'f f', 'g'],
    ['FlexAngle', 'g', 'y'],
  ];
  const signatures = [{ key: 'angles', graph: 0, inputs: { x: 'x' }, outputs: { y: 'y' } }];
  const path = writeTflite({ graphs: [{ tensors, inputs: 'x', outputs: 'y', operators }], signatures });
  await refuses(
    path,
    /FlexAngle.*MUL of complex numbers.*--signature angles --outputs "f \(real part\)" --outputs "f \(imaginary part\)"/s,
    ['--signature', 'angles'],
  );
});

test('a file that is cut off or damaged is refused', async () => {
  const bytes = readFileSync(layersFile);
  for (const length of [7, 8, 40, bytes.length >> 1, bytes.length - 12]) {
    await refuses(fileOf('cut.tflite', bytes.subarray(0, length)), /damaged or cut short/);
  }
  await refuses(writeTflite(chain(['NEG', 'b', 'c'])), /'b' has no values/);
  const [graph] = chain(['ADD', 'a b', 'c']).graphs;
  const withB = (b) => writeTflite({ graphs: [{ ...graph, tensors: { ...graph.tensors, b } }] });
  await refuses(withB({ dims: [2], buffer: 9 }), /damaged: it has no buffer 9/);
  await refuses(withB({ dims: [2], data: [1] }), /needs 8 bytes, but the file has 4/);
  await refuses(writeTflite(chain(['WHILE', 'a', 'b', { WhileOptions: {} }])), /nested more than 24 deep/);
});

test('a .task bundle is refused with the models that it holds', async () => {
  const zip = zipSync({
    'hand_detector.tflite': readFileSync(layersFile),
    'notes.txt': new Uint8Array(3),
    'hand_landmarks.tflite': readFileSync(layersFile),
  });
  await refuses(
    fileOf('hands.task', Buffer.concat([Buffer.alloc(2), zip])),
    /holds hand_detector\.tflite, hand_landmarks\.tflite\. Unpack it with `unzip`/,
  );
});

const integers = (...data) => ({ dims: [data.length], type: 'int32', data });

test("a slice's length counts from where it starts, and small indices reach into a long axis", async () => {
  const tensors = {
    x: { dims: [40000] },
    picks: { dims: [2], type: 'int16' },
    begin: integers(-3),
    length: integers(3),
    step: integers(1),
    last: { dims: [3] },
    picked: { dims: [2] },
  };
  const operators = [
    ['STRIDED_SLICE', 'x begin length step', 'last', { StridedSliceOptions: { offset: true } }],
    ['GATHER', 'x picks', 'picked', { GatherOptions: {} }],
  ];
  const graph = { tensors, inputs: 'x picks', outputs: 'last picked', operators };
  const model = await loadGraph(writeTflite({ graphs: [graph] }));
  assertOutputs(await model.run({ x: { data: [...Array(40000).keys()] }, picks: { data: [7, 32000] } }), {
    last: tensor([3], [39997, 39998, 39999]),
    picked: tensor([2], [7, 32000]),
  });
});

test('FAKE_QUANT with a narrow range is refused, as in LiteRT', () => {
  const options = { FakeQuantOptions: { min: -1, max: 1, num_bits: 8, narrow_range: true } };
  return refuses(writeTflite(chain(['FAKE_QUANT', 'a', 'b', options])), /narrow_range is not supported/);
});
