// The random operators: their distributions, and what a seed decides.

import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { closeBrowser } from '../support/browser.js';
import { convert } from '../support/convert.js';
import { openModel } from '../support/session.js';
import { assertOutputs, tensor } from '../support/tensors.js';

after(closeBrowser);

const COUNT = 40000;
const CHANCES = [0.1, 0, 0.6, 0.3, 0];
const node = (op, inputs, output, attributes) => ({ op, inputs, outputs: [output], attributes });
const nodes = [
  node('RandomUniform', [], 'uniform', { shape: [COUNT], low: -2.0, high: 6.0 }),
  node('RandomUniformLike', ['uniform'], 'first'),
  node('RandomUniformLike', ['uniform'], 'second'),
  node('RandomUniform', [], 'own', { shape: [8], seed: 5.5 }),
  node('RandomNormal', [], 'normal', { shape: [COUNT / 8, 8], mean: 3.0, scale: 2.0 }),
  node('RandomNormalLike', ['logarithms'], 'standard'),
  node('Bernoulli', ['first'], 'coins', { dtype: 6 }),
  node('Multinomial', ['logarithms'], 'classes', { sample_size: COUNT }),
];
const graph = {
  inputs: [{ name: 'logarithms', type: 'float32', dims: [1, 5] }],
  nodes,
  outputs: nodes.map(({ outputs }) => outputs[0]),
};
const feeds = {
  logarithms: tensor(
    [1, 5],
    CHANCES.map((chance) => Math.log(7 * chance)),
  ),
};

let folder;
before(async () => {
  folder = await convert(graph, ['--backend', 'wasm,webgl,webgpu', '--threads']);
});

async function twoRuns(options) {
  const model = await openModel(folder, { backend: 'wasm', ...options });
  const runs = [await model.run(feeds), await model.run(feeds)];
  await model.release();
  return runs;
}

const mean = (values, term) => values.reduce((sum, value, k) => sum + term(value, k), 0) / values.length;

/** The share of `values` for which `holds` is true must lie within five standard deviations of `chance`. */
function assertChance(values, holds, chance, what) {
  const share = mean(values, (value, k) => (holds(value, k) ? 1 : 0));
  assert.ok(
    Math.abs(share - chance) <= 5 * Math.sqrt((chance * (1 - chance)) / values.length),
    `${what}: ${share} for ${chance}`,
  );
}

test('each operator has its distribution', async () => {
  const [{ uniform, normal, coins, first, classes }] = await twoRuns({ seed: 1 });
  for (let edge = -2; edge <= 6; edge += 0.5)
    assertChance(uniform.data, (x) => x < edge, (edge + 2) / 8, `below ${edge}`);
  for (const [deviations, chance] of [
    [-3, 0.00135],
    [-2, 0.02275],
    [-1, 0.15866],
    [0, 0.5],
    [0.5, 0.69146],
    [2.5, 0.99379],
  ]) {
    assertChance(normal.data, (x) => x < 3 + 2 * deviations, chance, `below ${deviations} deviations`);
  }
  assertChance(coins.data, (coin, k) => coin === 1 && first.data[k] < 0.5, 0.125, 'heads of unlikely coins');
  assertChance(coins.data, (coin, k) => coin === 1 && first.data[k] >= 0.5, 0.375, 'heads of likely coins');
  for (const [k, chance] of CHANCES.entries()) assertChance(classes.data, (drawn) => drawn === k, chance, `class ${k}`);
});

test('neighbours, nodes, runs and seeds are independent', async () => {
  const [one, two] = await twoRuns({ seed: 1 });
  const [next] = await twoRuns({ seed: 2 });
  const [far] = await twoRuns({ seed: 2 ** 32 + 1 });
  const others = {
    neighbour: one.first.data.subarray(1),
    node: one.second.data,
    run: two.first.data,
    seed: next.first.data,
    highHalf: far.first.data,
  };
  for (const [what, other] of Object.entries(others)) {
    assertChance(other, (value, k) => value < 0.5 && one.first.data[k] < 0.5, 0.25, what);
  }
});

test('a seed gives the same runs on every back end, and no seed gives others', async () => {
  const seeded = await twoRuns({ seed: -7 });
  assert.deepEqual(await twoRuns({ seed: -7, threads: 2 }), seeded);
  for (const backend of ['webgl', 'webgpu']) {
    const runs = await twoRuns({ seed: -7, backend, host: 'chromium' });
    for (const [k, { first, coins, normal }] of seeded.entries())
      assertOutputs(runs[k], { first, coins, normal }, 1e-3);
  }
  const [[one], [other]] = [await twoRuns(), await twoRuns()];
  assert.notDeepEqual(one.first, other.first);
  assert.deepEqual(one.own, other.own, "a node's own seed holds without one");
  await assert.rejects(twoRuns({ seed: 0.5 }), { code: 'BAD_OPTION', message: /seed/ });
});

test('each trip of a loop draws anew, and --verify compares from one seed', async () => {
  const body = {
    inputs: [
      { name: 'trip', type: 'int64', dims: [] },
      { name: 'go', type: 'bool', dims: [] },
    ],
    nodes: [node('Identity', ['go'], 'go_on'), node('RandomUniform', [], 'drawn', { shape: [2] })],
    outputs: ['go_on', 'drawn'],
  };
  const constants = [3, 50].map((trips) => ({ name: `trips${trips}`, type: 'int64', dims: [], data: [trips] }));
  const loops = [3, 50].map((trips) => node('Loop', [`trips${trips}`, ''], `y${trips}`, { body }));
  const model = await openModel(
    await convert({ inputs: [], constants, nodes: loops, outputs: ['y3', 'y50'] }, ['--verify']),
    { seed: 0 },
  );
  const { y3, y50 } = await model.run({});
  assert.equal(new Set([...y3.data, ...y50.data]).size, 106);
});
