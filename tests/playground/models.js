// Small models whose results can be worked out on paper.

import { npyFile } from '../support/npy.js';
import { floatBytes, model, node, tensor } from '../support/onnx.js';

export const graph = (content) => Buffer.from(JSON.stringify({ format: 1, opset: 21, ...content }));

/** y = relu(x · [[1, 2], [3, -4]]), for any number of rows. */
export const DENSE = graph({
  inputs: [{ name: 'x', type: 'float32', dims: ['rows', 2] }],
  constants: [{ name: 'w', type: 'float32', dims: [2, 2], data: [1, 2, 3, -4] }],
  nodes: [
    { op: 'MatMul', inputs: ['x', 'w'], outputs: ['product'] },
    { op: 'Relu', inputs: ['product'], outputs: ['y'] },
  ],
  outputs: ['y'],
});
export const DENSE_CASE = { feeds: { x: { data: [1, 1, 2, -1], dims: [2, 2] } }, y: [4, 0, 0, 8] };

/** An ONNX file for y = a - b, where each is two floats in the external file of that name. */
export const differenceOf = (a, b) =>
  model({
    constants: [tensor('a', [2], a), tensor('b', [2], b)],
    nodes: [node('Sub', ['a', 'b'], 'y')],
    outputs: { y: [2] },
  });

export const floats = (...values) => floatBytes(values);

/** A NumPy file with a list of floats. */
export const npy = (...values) => npyFile('<f4', [values.length], floatBytes(values));
