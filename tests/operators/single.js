// Cases of one node, or a few.

import { seeded } from '../support/tensors.js';

const random = seeded(2);

/** Nodes from `[op, inputs, outputs, attributes]`, with spaces between the names. Two spaces skip one. */
export const nodesOf = (...rows) =>
  rows.map(([op, inputs, outputs, attributes]) => ({
    op,
    inputs: inputs ? inputs.split(' ') : [],
    outputs: outputs.split(' '),
    attributes,
  }));

/**
 * `inputs` are dims by name. An axis given as a list, such as [1, 5], is dynamic and takes those sizes in turn; equal
 * lists are one symbol. `constants` are tensors by name, and undefined ones are left out. `operands` default to the
 * inputs and then the constants. `expect(feeds)` gives the outputs by name, in the node's order.
 */
export function single(name, op, { inputs, constants = {}, attributes, operands, outputs, type = 'float32', expect }) {
  const declared = Object.entries(inputs);
  const count = Math.max(...declared.flatMap(([, dims]) => dims.map((size) => size.length ?? 1)));
  const scale = type === 'float32' ? 1 : 100;
  const runs = Array.from({ length: count }, (_, run) => {
    const feed = (dims) =>
      random(
        dims.map((size) => size[run] ?? size),
        -scale,
        scale,
        type,
      );
    const feeds = Object.fromEntries(declared.map(([input, dims]) => [input, feed(dims)]));
    return { feeds, expected: expect(feeds) };
  });
  const given = Object.entries(constants).filter(([, value]) => value);
  const node = {
    op,
    attributes,
    inputs: operands ?? [...declared, ...given].map(([operand]) => operand),
    outputs: outputs ?? Object.keys(runs[0].expected),
  };
  const symbolic = (size) => (Array.isArray(size) ? `n${size.join('_')}` : size);
  const graph = {
    inputs: declared.map(([input, dims]) => ({ name: input, type, dims: dims.map(symbolic) })),
    constants: given.map(([constant, value]) => ({ name: constant, ...value })),
    nodes: [node],
  };
  return { name, graph, runs };
}
