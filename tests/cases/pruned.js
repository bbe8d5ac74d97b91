// Products with weights that are mostly zero.
import { linear } from '../operators/reference.js';
import { seeded, tensor } from '../support/tensors.js';

const random = seeded(17);

function pruned(name, rows, depth, columns, rounded) {
  const { data } = random([depth, columns]);
  // One column has no weight left.
  const w = tensor(
    [depth, columns],
    data.map((value, k) => (Math.abs(value) > 0.75 && k % columns !== 3 ? rounded(value) : 0)),
  );
  const [x, bias] = [random([rows, depth]), random([columns])];
  return {
    name,
    graph: {
      constants: [
        { name: 'w', ...w },
        { name: 'bias', ...bias },
      ],
      nodes: [{ op: 'Gemm', name: 'product', inputs: ['x', 'w', 'bias'], outputs: ['y'] }],
    },
    runs: [{ feeds: { x }, expected: { y: linear(x, w, bias) } }],
    kernels: ['sparse_gemm'],
  };
}

export default [
  pruned('sizes that fill no block', 49, 67, 71, Number),
  pruned('whole blocks of weights that fit float16', 64, 64, 96, Math.f16round),
];
