// `make bench-docs`: rewrites the tables in docs/performance.md, and the README's figures and chart, from the results file.
// A suite that has no results keeps the tables that it has.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { chart } from './chart.ts';
import { headlinesOf } from './headlines.ts';
import { readResults } from './results.ts';
import { SUITES } from './suites.ts';
import { tablesOf } from './tables.ts';

const [resultsFile, docs, readme] = process.argv.slice(2);
const results = readResults(resultsFile);
if (Object.keys(results).length === 0) {
  console.error(`${resultsFile} holds no results: run \`make bench\` first`);
  process.exit(1);
}

for (const [suite, { isPartial }] of Object.entries(results)) {
  if (!isPartial) continue;
  console.error(`the suite ${suite} was interrupted: run \`make bench SUITES=${suite}\` again`);
  process.exit(1);
}

const page = join(docs, 'performance.md');
let markdown = readFileSync(page, 'utf8');
for (const [suite, result] of Object.entries(results)) {
  if (!Object.hasOwn(SUITES, suite)) continue; // The results file can outlive a suite.
  for (const [name, table] of Object.entries(tablesOf(suite, result))) {
    // Where an exact 8-bit product changes the figures, the page keeps a second table for processors that have one.
    const isApart = result.machine.exactInt8Product && markdown.includes(`<!-- table: ${name}-exact -->`);
    const place = new RegExp(`(<!-- table: ${name}${isApart ? '-exact' : ''} -->).*?(<!-- end -->)`, 's');
    if (!place.test(markdown)) throw new Error(`${page} has no place for the table "${name}"`);
    markdown = markdown.replace(place, (_, start, end) => `${start}\n\n${table}\n\n${end}`);
  }
}
writeFileSync(page, markdown);
if (results['one-thread']) writeFileSync(join(docs, 'images/speed.svg'), chart(results['one-thread'].rows));

if (readme) {
  const headlines = headlinesOf(results);
  const withFigures = readFileSync(readme, 'utf8').replaceAll(
    /^- .* (<!-- headline: (\S+) -->)$/gm,
    (line, mark, name) => (headlines.has(name) ? `- ${headlines.get(name)} ${mark}` : line),
  );
  writeFileSync(readme, withFigures);
}
