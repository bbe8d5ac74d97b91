// Runs a case with onnxruntime-web, which the benchmark installs.

import { createRequire } from 'node:module';
import { join } from 'node:path';
import protobuf from 'protobufjs';
import { ROOT } from '../support/convert.js';
import { outputMismatch } from '../support/tensors.js';
import { encodeTensorProto, TYPE_CODES } from '../support/test-data.js';

const Model = protobuf
  .parse(`syntax = "proto2";
    message Model { optional int64 ir_version = 1; optional Graph graph = 7; repeated Opset opset = 8; }
    message Opset { optional string domain = 1; optional int64 version = 2; }
    message Graph {
      repeated Node nodes = 1; optional string name = 2; repeated bytes constants = 5;
      repeated Port inputs = 11; repeated Port outputs = 12;
    }
    message Node { repeated string inputs = 1; repeated string outputs = 2; optional string op = 4; repeated Attribute attributes = 5; }
    message Attribute {
      optional string name = 1; optional float real = 2; optional int64 integer = 3; optional string text = 4;
      optional Graph graph = 6; repeated int64 integers = 8; optional int32 kind = 20;
    }
    message Port { optional string name = 1; optional Type type = 2; }
    message Type { optional TensorType tensor = 1; }
    message TensorType { optional int32 element = 1; optional Shape shape = 2; }
    message Shape { repeated Size sizes = 1; }
    message Size { optional int64 value = 1; optional string symbol = 2; }`)
  .root.lookupType('Model');

const REAL_ATTRIBUTES = ['alpha', 'beta', 'epsilon'];

function attribute([name, value]) {
  if (REAL_ATTRIBUTES.includes(name)) return { name, kind: 1, real: value };
  if (typeof value === 'number') return { name, kind: 2, integer: value };
  if (typeof value === 'string') return { name, kind: 3, text: value };
  return Array.isArray(value) ? { name, kind: 7, integers: value } : { name, kind: 5, graph: asOnnx(value) };
}

function port({ name, type, dims }) {
  const sizes = dims.map((size) => (typeof size === 'number' ? { value: size } : { symbol: size }));
  return { name, type: { tensor: { element: TYPE_CODES[type], shape: { sizes } } } };
}

function asOnnx({ inputs, constants = [], nodes, outputs }) {
  const given = (attributes = {}) => Object.entries(attributes).filter(([, value]) => value !== undefined);
  return {
    name: 'generated',
    inputs: inputs.map(port),
    constants: constants.map((value) => encodeTensorProto(value.name, value)),
    nodes: nodes.map((node) => ({ ...node, attributes: given(node.attributes).map(attribute) })),
    outputs: outputs.map((name) => ({ name })),
  };
}

function asPlain({ type, dims, data }) {
  return { type, dims, data: type === 'float16' ? new Uint16Array(data.buffer, data.byteOffset, data.length) : data };
}

/** A graph that onnxruntime refuses is skipped: it lacks many types, and often rejects empty tensors. */
export async function outcomeInOnnxruntime({ graph, runs }) {
  const ort = createRequire(join(ROOT, 'bench/package.json'))('onnxruntime-web');
  ort.env.wasm.numThreads = 1;
  const bytes = Model.encode({ irVersion: 10, opset: [{ domain: '', version: graph.opset }], graph: asOnnx(graph) });
  let session;
  try {
    session = await ort.InferenceSession.create(bytes.finish(), {
      graphOptimizationLevel: 'disabled',
      logSeverityLevel: 4,
    });
    for (const [run, { feeds, expected }] of runs.entries()) {
      const tensors = Object.entries(feeds).map(([name, x]) => [name, new ort.Tensor(x.type, x.data, x.dims)]);
      const outputs = Object.entries(await session.run(Object.fromEntries(tensors), { logSeverityLevel: 4 }));
      const difference = outputMismatch(Object.fromEntries(outputs.map(([name, y]) => [name, asPlain(y)])), expected);
      if (difference) return { result: 'different', message: `run ${run}: ${difference}` };
    }
    return { result: 'passed' };
  } catch (error) {
    return { result: 'skipped', message: error.message };
  } finally {
    await session?.release();
  }
}
