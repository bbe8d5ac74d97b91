// The files that the guides speak of. But for the digit classifier, each is a toy with the trait that its guide is about.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/convert.js';
import { intAttribute, intsAttribute, longs, model, node, tensor } from '../support/onnx.js';
import { tensor as values } from '../support/tensors.js';
import { encodeTensorProto } from '../support/test-data.js';

const [INT64, FLOAT64] = [7, 11];
const integers = (...dims) => ({ type: INT64, dims });
const digits = readFileSync(join(ROOT, 'examples/digits/digits.onnx'));

/** The token after k is k + 1. */
const decoder = model({
  inputs: {
    input_ids: integers(1, 'fresh'),
    attention_mask: integers(1, 'total'),
    position_ids: integers(1, 'fresh'),
    'past_key_values.0.key': [1, 'past', 8],
  },
  constants: [
    tensor(
      'table',
      [8, 8],
      Array.from({ length: 64 }, (_, k) => (k % 9 === 1 ? 1 : 0)),
    ),
  ],
  nodes: [
    node('Gather', ['table', 'input_ids'], 'logits'),
    node('Concat', ['past_key_values.0.key', 'logits'], 'present.0.key', intAttribute('axis', 1)),
  ],
  outputs: { logits: [1, 'fresh', 8], 'present.0.key': [1, 'total', 8] },
});

export const FILES = {
  'digits.onnx': digits,
  'src/model.onnx': digits,
  'model_quantized.onnx': digits,
  'decoder.onnx': decoder,
  'model_q4.onnx': decoder,
  'detector.onnx': model({
    inputs: { features: [1, 100, 6] },
    nodes: [node('Sigmoid', ['features'], 'scores'), node('DecodeBoxes', ['scores'], 'boxes')],
    outputs: { boxes: ['found', 4] },
  }),
  'pooling.onnx': model({
    inputs: { tokens: [1, 16, 8], axes: integers(1) },
    nodes: [node('ReduceMean', ['tokens', 'axes'], 'pooled', intAttribute('keepdims', 0))],
    outputs: { pooled: [1, 8] },
  }),
  'precise.onnx': model({
    inputs: { x: { type: FLOAT64, dims: [8] } },
    nodes: [node('Sqrt', ['x'], 'y')],
    outputs: { y: { type: FLOAT64, dims: [8] } },
  }),
  'segmenter.onnx': model({
    inputs: { image: [1, 1, 'height', 'width'] },
    constants: [tensor('scales', [4], [1, 1, 32, 32])],
    nodes: [
      node('MaxPool', ['image'], 'small', ...['kernel_shape', 'strides'].map((name) => intsAttribute(name, [32, 32]))),
      node('Resize', ['small', '', 'scales'], 'large'),
      node('Add', ['large', 'image'], 'mask'),
    ],
    outputs: { mask: [1, 1, 'height', 'width'] },
  }),
  'cancelling.onnx': model({
    inputs: { x: [1, 3] },
    constants: [
      tensor('one', [], [1]),
      tensor('weights', [3, 4], [1e8, 1e8, 1e8, 1e8, 0, 1, 2, 3, -1e8, -1e8, -1e8, -1e8]),
    ],
    nodes: [
      node('Max', ['x', 'one'], 'level'),
      node('MatMul', ['level', 'weights'], 'sums'),
      node('Softmax', ['sums'], 'y'),
    ],
    outputs: { y: [1, 4] },
  }),
  'ranker.onnx': model({
    inputs: { scores: [4] },
    nodes: [node('ArgMax', ['scores'], 'best')],
    outputs: { best: integers(1) },
  }),
  'ranker-data/input_0.pb': encodeTensorProto('scores', values([4], [1, 5, 5, 2])),
  'ranker-data/output_0.pb': encodeTensorProto('best', values([1], [2], 'int64')),
  'listener.onnx': model({
    inputs: { chunk: [512], memory: [1] },
    constants: [tensor('half', [], [0.5]), longs('axis', [1], [0])],
    nodes: [
      node('ReduceMax', ['chunk', 'axis'], 'peak'),
      node('Add', ['peak', 'memory'], 'level'),
      node('Mul', ['level', 'half'], 'new_memory'),
    ],
    outputs: { level: [1], new_memory: [1] },
  }),
};
