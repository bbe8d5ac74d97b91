// ONNX's test-data layout: a model beside test_data_set_N/{input,output}_K.pb, each a TensorProto.

import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import protobuf from 'protobufjs';
import { ARRAY_OF, tensor } from './tensors.js';

const TensorProto = protobuf
  .parse(`syntax = "proto3";
    message TensorProto {
      repeated int64 dims = 1;
      int32 data_type = 2;
      repeated float float_data = 4;
      repeated int32 int32_data = 5;
      repeated int64 int64_data = 7;
      string name = 8;
      bytes raw_data = 9;
      repeated double double_data = 10;
      repeated uint64 uint64_data = 11;
    }`)
  .root.lookupType('TensorProto');

export const TYPE_CODES = {
  float32: 1,
  uint8: 2,
  int8: 3,
  uint16: 4,
  int16: 5,
  int32: 6,
  int64: 7,
  bool: 9,
  float16: 10,
  float64: 11,
  uint32: 12,
  uint64: 13,
};

/** Returns `{ name, type, dims, data }`. */
export function readTensorProto(path) {
  const proto = TensorProto.toObject(TensorProto.decode(readFileSync(path)), { longs: String, arrays: true });
  const name = proto.name ?? '';
  const dims = proto.dims.map(Number);
  const type = Object.keys(TYPE_CODES).find((key) => TYPE_CODES[key] === proto.dataType);
  if (!type) throw new Error(`${path} has ONNX type ${proto.dataType}, which isn't numeric`);
  if (proto.rawData) return { name, type, dims, data: new ARRAY_OF[type](new Uint8Array(proto.rawData).buffer) };
  if (type === 'float16') return { name, type, dims, data: Uint16Array.from(proto.int32Data) };
  const values = [proto.floatData, proto.int32Data, proto.int64Data, proto.doubleData, proto.uint64Data].flat();
  return { name, ...tensor(dims, values, type) };
}

export function encodeTensorProto(name, { type, dims, data }) {
  const rawData = new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return TensorProto.encode({ name, dims, dataType: TYPE_CODES[type], rawData }).finish();
}

/** Writes the tensors, which are given by name, into a data set's folder, and returns that. */
export function writeDataSet(folder, feeds, expected) {
  mkdirSync(folder, { recursive: true });
  for (const [kind, tensors] of Object.entries({ input: feeds, output: expected })) {
    for (const [k, [name, value]] of Object.entries(tensors).entries()) {
      writeFileSync(join(folder, `${kind}_${k}.pb`), encodeTensorProto(name, value));
    }
  }
  return folder;
}

function entries(folder, pattern) {
  const names = readdirSync(folder).filter((name) => pattern.test(name));
  return names.sort(new Intl.Collator('en', { numeric: true }).compare).map((name) => join(folder, name));
}

/** The path of the model in a case's folder, if it is one. */
export const modelIn = (folder) =>
  ['model.onnx', 'model.json', 'model.tflite'].map((name) => join(folder, name)).find(existsSync);

/**
 * Returns `{ name, model, runs, toleranceOfMax, constants }`. A run has `feeds`, `expected` and the feeds' `files`,
 * all by name. `constants` names the inputs that decide shapes.
 */
export function readCaseFolder(folder) {
  const settingsFile = join(folder, 'data.json');
  const settings = existsSync(settingsFile) ? JSON.parse(readFileSync(settingsFile, 'utf8')) : {};
  const runs = entries(folder, /^test_data_set_\d+$/).map((set) => {
    const run = { feeds: {}, expected: {}, files: {} };
    for (const file of entries(set, /^(input|output)_\d+\.pb$/)) {
      const { name, ...value } = readTensorProto(file);
      const isInput = basename(file).startsWith('input');
      (isInput ? run.feeds : run.expected)[name] = value;
      if (isInput) run.files[name] = file;
    }
    return run;
  });
  const { tolerance_of_max: toleranceOfMax, constants = [] } = settings;
  return { name: basename(folder), model: modelIn(folder), runs, toleranceOfMax, constants };
}
