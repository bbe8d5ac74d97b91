// Sorting, suppression and scatters, at sizes where their kernels change their ways.

import { overlap } from '../operators/reference.js';
import { nodesOf, single } from '../operators/single.js';
import { longs, seeded, tensor } from '../support/tensors.js';

const random = seeded(16);

const topK = (k, largest, type) =>
  single(`the ${k} ${largest ? 'largest' : 'smallest'} of ${type} rows, with ties in their order`, 'TopK', {
    inputs: { x: [2, [300, 201]] },
    constants: { k: longs([1], [k]) },
    attributes: { largest },
    type,
    expect({ x: { dims, data } }) {
      const rows = [0, 1].map((row) =>
        Array.from(data.subarray(row * dims[1], (row + 1) * dims[1]), (value, place) => ({ value, place })),
      );
      const best = rows.flatMap((row) => row.sort((a, b) => (a.value - b.value) * (largest ? -1 : 1)).slice(0, k));
      return {
        y: tensor(
          [2, k],
          best.map(({ value }) => value),
          type,
        ),
        places: longs(
          [2, k],
          best.map(({ place }) => place),
        ),
      };
    },
  });

function suppression(count) {
  const boxes = Array.from({ length: count }, () => random([4], 0, 5).data).map(([y, x, h, w]) => [
    y,
    x,
    y + h + 1,
    x + w + 1,
  ]);
  const scores = random([1, 3, count], 0, 1);
  const found = [0, 1, 2].flatMap((kind) => {
    const score = (k) => scores.data[kind * count + k];
    const kept = [];
    for (const k of [...boxes.keys()].filter((k) => score(k) > 0.5).sort((a, b) => score(b) - score(a))) {
      if (kept.length < 9 && kept.every((other) => overlap(boxes[k], boxes[other]) <= 0.25)) kept.push(k);
    }
    return kept.map((k) => [0, kind, k]);
  });
  return {
    feeds: { boxes: tensor([1, count, 4], boxes.flat()), scores },
    expected: { y: longs([found.length, 3], found.flat()) },
  };
}

const scattered = (places) => {
  const updates = random([3, 5]);
  const sums = Array(10).fill(1);
  for (const [k, row] of places.entries()) sums[row * 5 + (k % 5)] += updates.data[k];
  return {
    feeds: { x: tensor([2, 5], Array(10).fill(1)), places: longs([3, 5], places), updates },
    expected: { y: tensor([2, 5], sums) },
  };
};

export default [
  topK(50, 1, 'float32'),
  topK(200, 1, 'float32'),
  topK(200, 0, 'int32'),
  topK(130, 1, 'int8'),
  {
    name: 'suppression of an open number of boxes in three classes',
    graph: {
      inputs: [
        { name: 'boxes', type: 'float32', dims: [1, 'boxes', 4] },
        { name: 'scores', type: 'float32', dims: [1, 3, 'boxes'] },
      ],
      constants: [
        { name: 'most', ...longs([1], [9]) },
        { name: 'overlap', ...tensor([1], [0.25]) },
        { name: 'least', ...tensor([1], [0.5]) },
      ],
      nodes: nodesOf(['NonMaxSuppression', 'boxes scores most overlap least', 'y']),
    },
    runs: [301, 0, 6].map(suppression),
  },
  {
    name: 'a scatter adds all updates of one place',
    graph: { nodes: nodesOf(['ScatterElements', 'x places updates', 'y', { reduction: 'add' }]) },
    runs: [scattered([0, 1, 0, 0, 1, 0, 1, 1, 0, 0, 0, 0, 1, 0, 1]), scattered(Array(15).fill(1))],
  },
];
