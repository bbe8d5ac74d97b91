// Checks the round brackets in each argument with brackets.json, an LSTM whose weights were chosen, not trained.
//
// A character comes in as [is "(", is ")"]. In the graph, each 2x2 constant has a row for each of the two cells, and
// the Concat nodes stack the gates in ONNX's order: input, output, forget, candidate. At 20 a gate is fully open.
//
// - The first cell is the depth. Its gates are always open, and its candidate is +1 for "(" and -1 for ")".
// - The second cell is an alarm. Its input gate opens only for a ")" at depth 0, and it never forgets.

import { load } from './model/index.js';

const model = await load();

for (const text of process.argv.slice(2)) {
  const characters = [...text];
  const data = characters.flatMap((character) => [Number(character === '('), Number(character === ')')]);
  const { depth, stray } = await model.run({ characters: { data, dims: [characters.length, 1, 2] } });

  const depths = Array.from(depth.data, Math.round);
  const firstStray = Array.from(stray.data, Number).indexOf(1);
  const open = depths.at(-1) ?? 0;
  let verdict = open === 0 ? 'balanced' : `${open} left open`;
  if (firstStray >= 0) verdict = `stray ")" at character ${firstStray + 1}`;
  console.log(`${text}\n${depths.map((level) => (level > 9 ? '+' : level)).join('')}  ${verdict}\n`);
}

await model.release();
