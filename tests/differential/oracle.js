// Turns seeds into cases, with the reference evaluator's outputs as the expected ones.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { BIN, runProgram, scratchFolder, writeGraph } from '../support/convert.js';
import { ARRAY_OF } from '../support/tensors.js';
import { writeDataSet } from '../support/test-data.js';
import { generate } from './generate.js';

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

/** A case on which the evaluator failed, or disagreed with itself after the passes, has that `fault`. */
export async function casesOf(seeds) {
  const cases = seeds.map((seed) => {
    const { graph, feeds } = generate(seed);
    return { seed, graph, runs: feeds.map((values) => ({ feeds: values, expected: {} })) };
  });
  const scratch = scratchFolder();
  const folders = cases.map((item) => writeCase(item, join(scratch, String(item.seed))));
  const lines = [];
  while (lines.length < cases.length) {
    const { status, stdout } = await runProgram(join(BIN, 'reference-outputs'), folders.slice(lines.length));
    lines.push(...stdout.split('\n').slice(0, -1));
    if (status !== 0) lines.push(`!the evaluator ended with status ${status}`);
  }
  rmSync(scratch, { recursive: true });

  return cases.map((item, k) => {
    if (lines[k].startsWith('!')) return { ...item, fault: lines[k].slice(1) };
    const names = [...new Set(item.graph.outputs)];
    const runs = JSON.parse(lines[k]).map((outputs, run) => ({
      feeds: item.runs[run].feeds,
      expected: Object.fromEntries(outputs.map((output, at) => [names[at], decoded(output)])),
    }));
    return { ...item, runs };
  });
}
