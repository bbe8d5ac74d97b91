// node tests/scale/run.js [PATTERN [FLAG...]]
//
// How conversion time grows with the number of nodes, for graphs of several forms. Ten times the nodes may take
// fifteen times as long. It counts processor time, the compiler's included, which a busy machine disturbs least.

import { join } from 'node:path';
import { CONVERT_MODEL, runProgram, scratchFolder, writeGraph } from '../support/convert.js';

const SIZES = [2000, 20000];
const MOST_RATIO = 15;

class Graph {
  inputs = [];
  constants = [];
  nodes = [];

  input(dims) {
    return `x${this.inputs.push({ name: `x${this.inputs.length + 1}`, type: 'float32', dims })}`;
  }

  constant(dims, data, type = 'float32') {
    return `c${this.constants.push({ name: `c${this.constants.length + 1}`, type, dims, data })}`;
  }

  /** Different each time, so that no two nodes are the same. */
  weights(dims) {
    const length = dims.reduce((a, b) => a * b, 1);
    return this.constant(
      dims,
      Array.from({ length }, (_, k) => Math.sin(this.nodes.length + k)),
    );
  }

  node(op, inputs, attributes) {
    return `v${this.nodes.push({ op, inputs, outputs: [`v${this.nodes.length + 1}`], attributes })}`;
  }

  /** Calls `make` with its last result until there are `size` nodes, and returns all results. */
  repeat(size, make) {
    const results = [];
    while (this.nodes.length < size) results.push(make(results.at(-1)));
    return results;
  }
}

const dense = (g, x) => g.node('Relu', [g.node('MatMul', [x, g.weights([4, 4])])]);
const conv = (g, x) => g.node('Conv', [x, g.weights([2, 2, 3, 3])], { pads: [1, 1, 1, 1] });
const chain = (dims, layer) => (g, size) => g.repeat(size, (x = g.input(dims)) => layer(g, x)).slice(-1);

function wide(dims, combine) {
  return (g, size) => {
    const x = g.input(dims);
    const branches = g.repeat(size, () => dense(g, x));
    return combine(g, branches);
  };
}

const FORMS = {
  'chain of products': chain([3, 4], dense),
  'chain of elementwise nodes': chain([3, 4], (g, x) => g.node('Tanh', [g.node('Add', [x, g.weights([4])])])),
  'chain of transposes and reshapes': chain([4, 6], (g, x) =>
    g.node('Reshape', [g.node('Transpose', [x]), g.constant([2], [4, 6], 'int64')]),
  ),
  'chain of residual blocks of any size': chain(['n', 2, 'h', 'w'], (g, x) => g.node('Add', [x, conv(g, x)])),
  'chain of concatenations': chain([1, 4], (g, x) => g.node('Concat', [x, dense(g, g.input([1, 4]))], { axis: 0 })),
  'branches into one Concat': wide([3, 4], (g, branches) => [g.node('Concat', branches, { axis: 1 })]),
  'branches of any size into one Concat': wide(['n', 4], (g, branches) => [g.node('Concat', branches, { axis: 0 })]),
  'branches into one Sum': wide([3, 4], (g, branches) => [g.node('Sum', branches)]),
  'branches that are all outputs': wide(['n', 4], (_, branches) => branches),
  'separate inputs and outputs': (g, size) => g.repeat(size, () => dense(g, g.input([3, 4]))),
};

async function secondsFor(form, size, flags) {
  const g = new Graph();
  const outputs = form(g, size);
  const path = writeGraph({ inputs: g.inputs, constants: g.constants, nodes: g.nodes, outputs });
  const command = [CONVERT_MODEL, path, '-o', join(scratchFolder(), 'out'), '--quiet', ...flags];
  const { status, stdout, stderr } = await runProgram('sh', ['-c', '"$@" && times', 'sh', ...command]);
  if (status !== 0) throw new Error(`status ${status} at ${size} nodes: ${stderr.trim().slice(0, 300)}`);
  return stdout.matchAll(/(\d+)m([\d.]+)s/g).reduce((sum, [, minutes, seconds]) => sum + minutes * 60 + +seconds, 0);
}

const [pattern = '', ...flags] = process.argv.slice(2);
for (const [name, form] of Object.entries(FORMS).filter(([name]) => new RegExp(pattern).test(name))) {
  try {
    const [few, many] = [await secondsFor(form, SIZES[0], flags), await secondsFor(form, SIZES[1], flags)];
    console.log(`${name}: ${few.toFixed(2)} s and ${many.toFixed(2)} s, ${(many / few).toFixed(1)} times`);
    if (many / few > MOST_RATIO) process.exitCode = 1;
  } catch (error) {
    console.log(`${name}: ${error.message}`);
    process.exitCode = 1;
  }
}
