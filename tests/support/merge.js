// Puts many graphs side by side in one, since a conversion's cost hardly depends on the number of kernels.

import { mapValues } from './map-values.js';

/** Puts `prefix` before every name of a tensor, node or dimension, in subgraphs too. */
function prefixed(graph, prefix) {
  const name = (text) => text && prefix + text;
  const declared = (value) => {
    if (typeof value === 'string') return name(value);
    const dims = value.dims?.map((dim) => (typeof dim === 'string' ? name(dim) : dim));
    return { ...value, name: name(value.name), dims };
  };
  return {
    inputs: (graph.inputs ?? []).map(declared),
    constants: (graph.constants ?? []).map(declared),
    nodes: (graph.nodes ?? []).map((node) => ({
      ...node,
      name: name(node.name),
      inputs: node.inputs?.map(name),
      outputs: node.outputs.map(name),
      attributes: node.attributes && mapValues(node.attributes, (v) => (v?.outputs ? prefixed(v, prefix) : v)),
    })),
    outputs: graph.outputs.map(declared),
  };
}

/** `parts` are `{ graph, prefix }`, all of one opset. */
export function mergeGraphs(parts) {
  const graphs = parts.map(({ graph, prefix }) => prefixed(graph, prefix));
  const joined = ['inputs', 'constants', 'nodes', 'outputs'].map((key) => [key, graphs.flatMap((graph) => graph[key])]);
  return { opset: parts[0].graph.opset, ...Object.fromEntries(joined) };
}
