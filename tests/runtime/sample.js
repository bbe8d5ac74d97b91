// A small network and its answers. It imports nothing, so that every host can use it.

const INPUTS = 16;
const OUTPUTS = 32;

// Multiples of a quarter keep every sum exact, in any order and on any back end.
const pattern = (length, step) => Array.from({ length }, (_, i) => (((i * step) % 11) - 5) / 4);
const weights = (variant) => pattern(INPUTS * OUTPUTS, 3 + variant);

/** y = relu(x w), and next = state + 1. Variants differ only in their weights. */
export const sampleGraph = (variant = 0) => ({
  inputs: [
    { name: 'x', type: 'float32', dims: ['batch', INPUTS] },
    { name: 'state', type: 'float32', dims: [2] },
  ],
  constants: [
    { name: 'w', type: 'float32', dims: [INPUTS, OUTPUTS], data: weights(variant) },
    { name: 'one', type: 'float32', dims: [], data: [1] },
  ],
  nodes: [
    { op: 'MatMul', name: 'product', inputs: ['x', 'w'], outputs: ['h'] },
    { op: 'Relu', name: 'activation', inputs: ['h'], outputs: ['y'] },
    { op: 'Add', name: 'count', inputs: ['state', 'one'], outputs: ['next'] },
  ],
  outputs: ['y', 'next'],
});

export const sampleFeeds = (batch = 3) => ({
  x: { type: 'float32', data: new Float32Array(pattern(batch * INPUTS, 7)), dims: [batch, INPUTS] },
  state: { type: 'float32', data: new Float32Array([1, 2]), dims: [2] },
});

export function sampleOutputs(batch = 3, variant = 0) {
  const x = sampleFeeds(batch).x.data;
  const w = weights(variant);
  const y = new Float32Array(batch * OUTPUTS).map((_, at) => {
    const row = Math.floor(at / OUTPUTS);
    let sum = 0;
    for (let k = 0; k < INPUTS; k++) sum += x[row * INPUTS + k] * w[k * OUTPUTS + (at % OUTPUTS)];
    return Math.max(sum, 0);
  });
  return {
    y: { type: 'float32', data: y, dims: [batch, OUTPUTS] },
    next: { type: 'float32', data: new Float32Array([2, 3]), dims: [2] },
  };
}

export function checkOutputs(outputs, expected) {
  for (const [name, { data, dims }] of Object.entries(expected)) {
    const actual = outputs[name];
    if (`${actual.dims}` !== `${dims}` || data.some((value, i) => value !== actual.data[i])) {
      throw new Error(
        `${name} is wrong: [${actual.dims}] ${actual.data.slice(0, 8)}, not [${dims}] ${data.slice(0, 8)}`,
      );
    }
  }
}

/** Runs a batch that is large enough to be shared among threads, checks it, and tells what the model ran on. */
export async function exercise(loading) {
  const model = await loading;
  checkOutputs(await model.run(sampleFeeds(4099)), sampleOutputs(4099));
  await model.release();
  return { backend: model.backend, threads: model.threads, notes: model.notes.map(({ code }) => code) };
}
