// Turns seeds into cases, with the reference evaluator's outputs as the expected ones.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, runProgram, scratchFolder, writeGraph } from '../support/convert.js';
import { ARRAY_OF } from '../support/tensors.js';
import { writeDataSet } from '../support/test-data.js';
import { generate } from './generate.js';
import { RUNS } from './sizes.js';

/** In the layout that `convert-model --verify` reads. */
export function writeCase({ graph, runs }, folder) {
  for (const [k, { feeds, expected }] of runs.entries())
    writeDataSet(join(folder, `test_data_set_${k}`), feeds, expected);
  writeGraph(graph, join(folder, 'model.json'));
  return folder;
}

function decoded({ type, dims, hex }) {
  return { type, dims, data: new ARRAY_OF[type](Uint8Array.fromHex(hex).buffer) };
}

/** Fills in the expected outputs. A case on which the evaluator failed, or disagreed with itself after the passes, gets that `fault`. */
async function evaluate(cases) {
  const scratch = scratchFolder();
  const folders = cases.map((item) => writeCase(item, join(scratch, String(item.seed))));
  const lines = [];
  while (lines.length < cases.length) {
    const { status, stdout } = await runProgram(join(BIN, 'reference-outputs'), folders.slice(lines.length));
    lines.push(...stdout.split('\n').slice(0, -1));
    if (status !== 0) lines.push(`!the evaluator ended with status ${status}`);
  }
  rmSync(scratch, { recursive: true });

  for (const [k, item] of cases.entries()) {
    if (lines[k].startsWith('!')) {
      item.fault = lines[k].slice(1);
      continue;
    }
    const names = [...new Set(item.graph.outputs)];
    for (const [run, outputs] of JSON.parse(lines[k]).entries()) {
      item.runs[run].expected = Object.fromEntries(outputs.map((output, at) => [names[at], decoded(output)]));
    }
  }
}

export async function casesOf(seeds) {
  const cases = seeds.map((seed) => {
    const { graph, states, feeds } = generate(seed);
    return { seed, graph, states, runs: feeds.map((values) => ({ feeds: values, expected: {} })) };
  });
  await evaluate(cases);
  // The evaluator keeps no state, so each run is fed what the one before it gave.
  for (let run = 1; run < RUNS; run++) {
    const stateful = cases.filter(({ states, fault }) => states.length > 0 && !fault);
    for (const { states, runs } of stateful) {
      for (const { input, output } of states) runs[run].feeds[input] = runs[run - 1].expected[output];
    }
    await evaluate(stateful);
  }
  return cases;
}
