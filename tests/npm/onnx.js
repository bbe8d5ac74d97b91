// Writes ONNX files of dense layers, of any size.

import protobuf from 'protobufjs';

const ModelProto = protobuf
  .parse(`syntax = "proto3";
    message Model { int64 version = 1; Graph graph = 7; repeated Opset opsets = 8; }
    message Opset { int64 version = 2; }
    message Graph { repeated Node nodes = 1; repeated Tensor weights = 5; repeated Port inputs = 11; repeated Port outputs = 12; }
    message Node { repeated string inputs = 1; repeated string outputs = 2; string op = 4; }
    message Port { string name = 1; Type type = 2; }
    message Type { TensorType tensor = 1; }
    message TensorType { int32 type = 1; Shape shape = 2; }
    message Shape { repeated Dim dims = 1; }
    message Dim { int64 size = 1; }
    message Entry { string key = 1; string value = 2; }
    message Tensor {
      repeated int64 dims = 1; int32 type = 2; string name = 8; bytes data = 9; repeated Entry external = 13; int32 location = 14;
    }`)
  .root.lookupType('Model');

/** y = x · w0 · w1 ..., for an x of [1, width]. Each of the square `matrices` is a Float32Array, or a file's name. */
export function denseModel(width, matrices) {
  const value = (k) => (k === 0 ? 'x' : k === matrices.length ? 'y' : `h${k}`);
  const stored = (matrix) =>
    typeof matrix === 'string'
      ? { location: 1, external: [{ key: 'location', value: matrix }] }
      : { data: new Uint8Array(matrix.buffer) };
  const graph = {
    nodes: matrices.map((_, k) => ({ op: 'MatMul', inputs: [value(k), `w${k}`], outputs: [value(k + 1)] })),
    weights: matrices.map((matrix, k) => ({ name: `w${k}`, type: 1, dims: [width, width], ...stored(matrix) })),
    inputs: [{ name: 'x', type: { tensor: { type: 1, shape: { dims: [{ size: 1 }, { size: width }] } } } }],
    outputs: [{ name: 'y' }],
  };
  return ModelProto.encode({ version: 10, opsets: [{ version: 21 }], graph }).finish();
}
