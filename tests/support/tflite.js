// Writes TFLite files with FlatBuffers' own compiler, from the JSON form of TFLite's schema.

import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, scratchFolder } from './convert.js';
import { tensor } from './tensors.js';

/**
 * A model is `{ graphs, signatures }`, and a graph `{ tensors, inputs, outputs, operators }`. Tensors are listed by name,
 * with `dims`, and may have a `type`, `data` and further fields of the schema. An operator is `[code, inputs, outputs,
 * options]`, where the lists are names with spaces between, and the options are `{ TableName: fields }`.
 */
export function writeTflite({ graphs, signatures = [] }) {
  const model = { version: 3, buffers: [{}], operator_codes: [] };
  const numbers = (graph, names) => (names.match(/\S+/g) ?? []).map((name) => Object.keys(graph.tensors).indexOf(name));

  function tensorTable([name, { dims, type = 'float32', data, ...others }]) {
    const bytes = data && Array.from(new Uint8Array(tensor([data.length], data, type).data.buffer));
    const buffer = data ? model.buffers.push({ data: bytes }) - 1 : 0;
    return { name, type: type.toUpperCase(), shape: dims.map(Math.abs), shape_signature: dims, buffer, ...others };
  }

  function operatorTable(graph, [code, inputs, outputs, options = {}]) {
    const isBuiltin = code === code.toUpperCase();
    const [[kind, fields] = []] = Object.entries(options);
    return {
      opcode_index:
        model.operator_codes.push(isBuiltin ? { builtin_code: code } : { builtin_code: 'CUSTOM', custom_code: code }) -
        1,
      inputs: numbers(graph, inputs),
      outputs: numbers(graph, outputs),
      ...(isBuiltin ? { builtin_options_type: kind, builtin_options: fields } : options),
    };
  }

  model.subgraphs = graphs.map((graph) => ({
    tensors: Object.entries(graph.tensors).map(tensorTable),
    inputs: numbers(graph, graph.inputs),
    outputs: numbers(graph, graph.outputs),
    operators: graph.operators.map((operator) => operatorTable(graph, operator)),
  }));
  model.signature_defs = signatures.map(({ key, graph, inputs, outputs }) => {
    const ports = (names) =>
      Object.entries(names).map(([name, own]) => ({ name, tensor_index: numbers(graphs[graph], own)[0] }));
    return { signature_key: key, subgraph_index: graph, inputs: ports(inputs), outputs: ports(outputs) };
  });

  const folder = scratchFolder();
  writeFileSync(join(folder, 'model.json'), JSON.stringify(model));
  execFileSync('flatc', ['--binary', '--no-warnings', join(BIN, '../schema.fbs'), 'model.json'], { cwd: folder });
  return join(folder, 'model.tflite');
}

const scaled = (scale, zeroPoint = scale.map(() => 0)) => ({ scale, zero_point: zeroPoint });
const unary = (code) => ({
  tensors: { a: { dims: [-1] }, b: { dims: [-1] } },
  inputs: 'a',
  outputs: 'b',
  operators: [[code, 'a', 'b']],
});

/** Small models that between them have most of what the reader knows. tests/cli/tflite.test.js has their results. */
export const TFLITE_SAMPLES = {
  layers: {
    graphs: [
      {
        tensors: {
          'serving_default_image:0': { dims: [-1, 2, 2, 1] },
          halves: { dims: [2, 1, 2, 1], type: 'float16', data: [1, 0.5, -1, 2] },
          filter: { dims: [2, 1, 2, 1] },
          bias: { dims: [2], data: [0, 1] },
          features: { dims: [-1, 2, 2, 2] },
          levels: {
            dims: [2, 8],
            type: 'int8',
            data: [1, 0, 1, 0, 1, 0, 1, 0, 0, 1, 0, -1, 0, 1, 0, -1],
            quantization: scaled([2, 0.5]),
          },
          dense: { dims: [-1, 2] },
        },
        inputs: 'serving_default_image:0',
        outputs: 'dense',
        operators: [
          ['DEQUANTIZE', 'halves', 'filter'],
          [
            'CONV_2D',
            'serving_default_image:0 filter bias',
            'features',
            { Conv2DOptions: { padding: 'SAME', stride_w: 1, stride_h: 1, fused_activation_function: 'RELU' } },
          ],
          ['FULLY_CONNECTED', 'features levels none', 'dense', { FullyConnectedOptions: {} }],
        ],
      },
      unary('NEG'),
    ],
    signatures: [
      { key: 'negate', graph: 1, inputs: { x: 'a' }, outputs: { x: 'b' } },
      { key: 'serving_default', graph: 0, inputs: { image: 'serving_default_image:0' }, outputs: { scores: 'dense' } },
    ],
  },

  quantised: {
    graphs: [
      {
        tensors: {
          x: { dims: [1, 3], type: 'uint8', quantization: scaled([0.5], [128]) },
          w: {
            dims: [3, 3],
            type: 'uint8',
            data: [11, 10, 10, 10, 12, 9, 110, 110, 110],
            quantization: scaled([1], [10]),
          },
          b: { dims: [3], type: 'int32', data: [2, 0, 0], quantization: scaled([0.5]) },
          y: { dims: [1, 3], type: 'uint8', quantization: scaled([0.25], [100]) },
          z: { dims: [1, 3], type: 'int8', quantization: scaled([0.25], [-28]) },
        },
        inputs: 'x',
        outputs: 'y z',
        operators: [
          ['FULLY_CONNECTED', 'x w b', 'y', { FullyConnectedOptions: {} }],
          ['QUANTIZE', 'y', 'z'],
        ],
      },
    ],
  },

  sparse: {
    graphs: [
      {
        tensors: {
          x: { dims: [1, 1, 2, 3] },
          listed: {
            dims: [2, 3],
            data: [5, 6, 7],
            sparsity: {
              traversal_order: [0, 1],
              dim_metadata: [
                { format: 'DENSE', dense_size: 2 },
                {
                  format: 'SPARSE_CSR',
                  array_segments_type: 'Uint8Vector',
                  array_segments: { values: [0, 1, 3] },
                  array_indices_type: 'Uint8Vector',
                  array_indices: { values: [2, 0, 1] },
                },
              ],
            },
          },
          dense: { dims: [2, 3] },
          sum: { dims: [1, 1, 2, 3] },
          w: { dims: [1, 1, 2, 3], data: [1, 0, 0, 0, 0, 1] },
          bias: { dims: [1], data: [100] },
          wider: { dims: [1, 1, 4, 1] },
        },
        inputs: 'x',
        outputs: 'wider',
        operators: [
          ['DENSIFY', 'listed', 'dense'],
          ['ADD', 'x dense', 'sum'],
          [
            'Convolution2DTransposeBias',
            'sum w bias',
            'wider',
            { custom_options: [1, 0, 0, 0, 2, 0, 0, 0, 1, 0, 0, 0] },
          ],
        ],
      },
    ],
  },

  /** Squares x until it is at least 100, and adds it to a variable, negated if the flag is set. */
  flow: {
    graphs: [
      {
        tensors: {
          x: { dims: [1] },
          flag: { dims: [], type: 'bool' },
          large: { dims: [1] },
          term: { dims: [1] },
          handle: { dims: [], type: 'resource' },
          old: { dims: [1] },
          total: { dims: [1] },
        },
        inputs: 'x flag',
        outputs: 'total',
        operators: [
          ['WHILE', 'x', 'large', { WhileOptions: { cond_subgraph_index: 1, body_subgraph_index: 2 } }],
          ['IF', 'flag large', 'term', { IfOptions: { then_subgraph_index: 3, else_subgraph_index: 4 } }],
          ['VAR_HANDLE', '', 'handle', { VarHandleOptions: { shared_name: 'sum' } }],
          ['READ_VARIABLE', 'handle', 'old'],
          ['ADD', 'old term', 'total'],
          ['ASSIGN_VARIABLE', 'handle total', ''],
        ],
      },
      {
        tensors: { a: { dims: [1] }, bound: { dims: [1], data: [100] }, below: { dims: [1], type: 'bool' } },
        inputs: 'a',
        outputs: 'below',
        operators: [['LESS', 'a bound', 'below']],
      },
      unary('SQUARE'),
      unary('NEG'),
      unary('ABS'),
    ],
  },
};
