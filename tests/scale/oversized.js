// Models that are over a limit of docs/limits.md, each with the message that must refuse it.

import { truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import protobuf from 'protobufjs';
import { scratchFolder, writeGraph } from '../support/convert.js';

const ModelProto = protobuf
  .parse(`syntax = "proto3";
    message Model { Graph graph = 7; repeated Opset opsets = 8; repeated Function functions = 25; }
    message Opset { int64 version = 2; }
    message Graph { repeated Node nodes = 1; repeated Tensor weights = 5; repeated Port outputs = 12; }
    message Function { string name = 1; repeated string inputs = 4; repeated string outputs = 5; repeated Node nodes = 7; }
    message Node { repeated string inputs = 1; repeated string outputs = 2; string op = 4; repeated Attribute attributes = 5; }
    message Attribute { string name = 1; bytes graph = 6; }
    message Port { string name = 1; }
    message Entry { string key = 1; string value = 2; }
    message Tensor {
      repeated int64 dims = 1; int32 type = 2; string name = 8; bytes data = 9; repeated Entry external = 13; int32 location = 14;
    }`)
  .root.lookupType('Model');

const times = (length, make) => Array.from({ length }, (_, k) => make(k));
const node = (op, inputs, output = 'y', attributes = undefined) => ({ op, inputs, outputs: [output], attributes });
const longs = (name, data) => ({ name, type: 'int64', data });

/** `length` pads the file with zeros, which take no room on most disks. */
function file(name, content, length = content.length, folder = scratchFolder()) {
  writeFileSync(join(folder, name), content);
  truncateSync(join(folder, name), length);
  return join(folder, name);
}

/** From the float32 input x to the output y. */
const json = (dims, nodes, constants = []) =>
  writeGraph({ inputs: [{ name: 'x', type: 'float32', dims }], constants, nodes, outputs: ['y'] });

/** From the one-byte constant x to the output y. */
function onnx(nodes, { weights = [], functions } = {}) {
  const x = { name: 'x', type: 2, data: Uint8Array.of(1) };
  const graph = { nodes, weights: [x, ...weights], outputs: [{ name: 'y' }] };
  return file('model.onnx', ModelProto.encode({ opsets: [{ version: 21 }], graph, functions }).finish());
}

const copies = (length, from = 'x', to = 'y', op = 'Identity') =>
  times(length, (k) => node(op, [k === 0 ? from : `v${k}`], k === length - 1 ? to : `v${k + 1}`));
const definition = (name, nodes) => ({ name, inputs: ['a'], outputs: ['b'], nodes });
/** F0 calls F1 this many times, which calls F2, and so on. */
const nestedCalls = (depth, calls) =>
  onnx([node('F0', ['x'])], {
    functions: times(depth, (k) =>
      definition(`F${k}`, copies(calls, 'a', 'b', k + 1 < depth ? `F${k + 1}` : 'Identity')),
    ),
  });

const Graph = ModelProto.lookupType('Graph');
const branch = (graph, output = 'y') =>
  node('If', ['x'], output, [{ name: 'then_branch', graph: Graph.encode(graph).finish() }]);
const nestedOnnx = (depth) => branch({ nodes: depth === 1 ? [] : [nestedOnnx(depth - 1)] });
const nestedJson = (depth) =>
  node('If', ['x'], 'y', { then_branch: { nodes: depth === 1 ? [] : [nestedJson(depth - 1)], outputs: ['y'] } });

/** Each loop changes the size of what it carries, so that its body is lowered twice. */
function nestedLoops(depth) {
  const inner = depth === 1 ? node('Identity', ['x']) : nestedLoops(depth - 1);
  const nodes = [
    { ...inner, outputs: [`inner${depth}`] },
    node('Concat', [`inner${depth}`, 'carried'], 'longer', { axis: 0 }),
  ];
  const body = { inputs: ['trip', 'go', 'carried'].map((name) => ({ name })), nodes, outputs: ['go', 'longer'] };
  return node('Loop', ['', '', 'x'], 'y', { body });
}

function externalWeights(count, dims, fileBytes) {
  const external = [{ key: 'location', value: 'data' }];
  const weights = times(count, (k) => ({ name: `w${k}`, type: 1, dims, location: 1, external }));
  const path = onnx([node('Identity', ['w0'])], { weights });
  file('data', '', fileBytes, dirname(path));
  return path;
}

/** Applies `step(from, to)`, which gives nodes, to the size of x again and again, and expands x to the result. */
function sizeChain(length, step) {
  const steps = times(length, (k) => step(`s${k}`, `s${k + 1}`)).flat();
  const nodes = [node('Shape', ['x'], 's0'), ...steps, node('Expand', ['x', `s${length}`])];
  return json(['n'], nodes, [longs('three', [3])]);
}

const fill = (size, output = 'y') => [node('ConstantOfShape', ['size'], output), [longs('size', size)]];
const withFill = ([first, constants], ...nodes) => json([1], [first, ...nodes], constants);

/** By name: a function that writes the model and returns its path, and the message. */
export const OVERSIZED = {
  'an ONNX file of 3 GiB': [() => file('model.onnx', '', 3 * 2 ** 30), /over the limit of 2048 MiB/],
  'a JSON graph of 1 GiB': [() => file('model.json', '{', 2 ** 30), /over the limit of 256 MiB/],
  'an ONNX file of millions of empty parts': [
    () => file('model.onnx', Buffer.alloc(12e6, Uint8Array.of(0x42, 0))),
    /more than 5000000 parts/,
  ],
  'a JSON graph of millions of empty parts': [
    () => file('model.json', `{"nodes": [${'{},'.repeat(8e6)}{}]}`),
    /more than 1000000 objects/,
  ],
  '9 axes': [() => json(Array(9).fill(1), copies(1)), /9 axes are over the limit of 8/],
  'a million axes': [
    () =>
      json(
        [1],
        [node('ConstantOfShape', ['size'], 'sizes', { value: longs('', [1]) }), node('Reshape', ['x', 'sizes'])],
        [longs('size', [1e6])],
      ),
    /lists 1000000 values, over the limit/,
  ],
  'an input of 4 GB': [() => json([1000, 1e6], copies(1)), /over the limit of 2 GiB/],
  'dimensions that overflow': [() => json([2 ** 32, 2 ** 32], copies(1)), /over the limit of 2 GiB/],
  'weights whose dimensions overflow': [() => externalWeights(1, [2 ** 32, 2 ** 32], 0), /over the limit of 2 GiB/],
  '200,001 nodes in ONNX': [() => onnx(copies(200001)), /more than 200000 nodes/],
  '200,001 nodes in JSON': [() => json([1], copies(200001)), /more than 200000 nodes/],
  'JSON nested a million deep': [() => file('model.json', '['.repeat(1e6)), /nested more than 128 deep/],
  'subgraphs nested 25 deep in JSON': [() => json([1], [nestedJson(25)]), /nested more than 24 deep/],
  'subgraphs nested 1,000 deep in ONNX': [() => onnx([nestedOnnx(1000)]), /nested more than 24 deep/],
  'loops that are lowered 2^24 times': [() => json([1], [nestedLoops(24)]), /nested too deeply/],
  'functions nested 1,000 deep': [() => nestedCalls(1000, 1), /nested more than 24 deep/],
  'a recursive function': [
    () => onnx([node('F', ['x'])], { functions: [definition('F', copies(1000, 'a', 'b', 'F'))] }),
    /recursive/,
  ],
  'functions that expand to 10^20 nodes': [() => nestedCalls(20, 10), /more than 200000 nodes once/],
  'a function that copies a long name 100,000 times': [
    () =>
      onnx([node('F', ['x'.repeat(1e5)])], { functions: [definition('F', [node('Sum', Array(1e5).fill('a'), 'b')])] }),
    /256 MiB once its functions are inlined/,
  ],
  'a function that copies a wide subgraph 10,000 times': [
    () => {
      const wide = branch({ outputs: Array(1e4).fill({ name: 'a' }) }, 'b');
      return onnx(copies(1e4, 'x', 'y', 'F'), { functions: [definition('F', [wide])] });
    },
    /256 MiB once its functions are inlined/,
  ],
  'a cycle of 100,000 nodes': [() => json([1], copies(1e5, 'y', 'y')), /has a cycle/],
  'a huge ConstantOfShape': [() => withFill(fill([1e5, 1e5])), /over the limit of 2 GiB/],
  'a huge Range': [
    () => json([1], [node('Range', ['one', 'end', 'one'])], [longs('one', 1), longs('end', 1e12)]),
    /over the limit of 2 GiB/,
  ],
  'a huge Expand': [() => json([1], [node('Expand', ['x', 'size'])], [longs('size', [1e5, 1e5])]), /limit of 2 GiB/],
  'a huge Tile': [() => json([1e5], [node('Tile', ['x', 'size'])], [longs('size', [1e5])]), /limit of 2 GiB/],
  'a size that takes 200 million additions': [
    () =>
      withFill(
        fill([2e8], 'zeros'),
        node('ReduceSum', ['zeros'], 'sum'),
        node('Cast', ['sum'], 'count', { to: 7 }),
        node('Expand', ['x', 'count']),
      ),
    /too much to compute at conversion/,
  ],
  'a size that is squared 40 times': [
    () => sizeChain(40, (from, to) => node('Mul', [from, from], to)),
    /more than 256 factors/,
  ],
  'a size that is 50,000 maxima inside each other': [
    () => sizeChain(5e4, (from, to) => [node('Sub', [from, 'three'], `${to}-3`), node('Abs', [`${to}-3`], to)]),
    /more than 2048 levels/,
  ],
  'weights shorter than their shape': [
    () => onnx(copies(1), { weights: [{ name: 'w', type: 1, dims: [5e8], data: Buffer.alloc(4) }] }),
    /needs 2000000000 bytes, but has 4/,
  ],
  'external weights shorter than their shape': [() => externalWeights(1, [5e8], 1e9), /which has only 1000000000/],
  'JSON weights shorter than their shape': [
    () => json([1], copies(1), [{ name: 'w', type: 'float32', dims: [5e8], data: [1] }]),
    /need 500000000 values, not 1/,
  ],
  '5 GB of weights': [() => externalWeights(5, [2.5e8], 1e9), /all that WebAssembly can address/],
  '3 GB of activations': [
    () => json([3e8], [node('Softmax', ['x'], 'a'), node('Softmax', ['a'], 'b'), node('Sum', ['x', 'a', 'b'])]),
    /more than the 2 GiB that WebAssembly addresses/,
  ],
  '3 GB of constants that are filled at load': [
    () =>
      withFill(fill([4e8], 'a'), node('Softmax', ['a'], 'b'), node('MatMul', ['a', 'b'], 'c'), node('Add', ['x', 'c'])),
    /more than the 2 GiB that WebAssembly addresses/,
  ],
};
