// Small models whose results can be worked out on paper.

import protobuf from 'protobufjs';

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

const ModelProto = protobuf
  .parse(`syntax = "proto3";
    message Model { int64 version = 1; Graph graph = 7; repeated Opset opsets = 8; }
    message Opset { int64 version = 2; }
    message Graph { repeated Node nodes = 1; repeated Tensor weights = 5; repeated Port outputs = 12; }
    message Node { repeated string inputs = 1; repeated string outputs = 2; string op = 4; }
    message Port { string name = 1; }
    message Entry { string key = 1; string value = 2; }
    message Tensor { repeated int64 dims = 1; int32 type = 2; string name = 8; repeated Entry external = 13; int32 location = 14; }`)
  .root.lookupType('Model');

/** An ONNX file for y = a - b, where each is two floats in the external file of that name. */
export function differenceOf(a, b) {
  const weight = (name, value) => ({ name, type: 1, dims: [2], location: 1, external: [{ key: 'location', value }] });
  const nodes = [{ op: 'Sub', inputs: ['a', 'b'], outputs: ['y'] }];
  const content = { nodes, weights: [weight('a', a), weight('b', b)], outputs: [{ name: 'y' }] };
  return Buffer.from(ModelProto.encode({ version: 10, opsets: [{ version: 21 }], graph: content }).finish());
}

export const floats = (...values) => Buffer.from(Float32Array.from(values).buffer);

/** A NumPy file with a list of floats. */
export function npy(...values) {
  const header = `${`{'descr': '<f4', 'fortran_order': False, 'shape': (${values.length},), }`.padEnd(117)}\n`;
  return Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}`, 'latin1'), floats(...values)]);
}
