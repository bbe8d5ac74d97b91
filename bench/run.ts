// `make bench`: runs the chosen suites, prints their tables and adds them to the results file.

import { execFileSync } from 'node:child_process';
import { parseArgs } from 'node:util';
import { typicalRun } from './headlines.ts';
import { launch } from './machine.ts';
import { casesIn, type Network, readNetwork, withStep } from './networks.ts';
import { type Entrant, race } from './race.ts';
import { type Conversion, type Row, readResults, writeResults } from './results.ts';
import { Site } from './site.ts';
import { type Entry, SUITES, type Suite } from './suites.ts';
import { tablesOf } from './tables.ts';

function usageError(message: string): never {
  console.error(message);
  process.exit(2);
}

const text = { type: 'string', default: '' } as const;
const { values: options } = parseArgs({
  options: { results: text, suites: text, networks: text, cases: text, seconds: text, runs: text },
});
const list = (names: string) => names.split(/[\s,]+/).filter(Boolean);
const suiteNames = options.suites ? list(options.suites) : options.cases ? ['cases'] : Object.keys(SUITES);
const networkNames = list(options.networks);
const seconds = Number(options.seconds || 1);
const runCount = Number(options.runs || 1);

for (const name of suiteNames) {
  if (!Object.hasOwn(SUITES, name)) usageError(`no suite is called ${name}: try ${Object.keys(SUITES).join(', ')}`);
}
if (list(options.suites).includes('cases') && !options.cases) usageError('the suite "cases" needs CASES=DIR');
if (options.cases && casesIn(options.cases).length === 0) {
  usageError(`${options.cases} holds no case: a folder with model.onnx and test_data_set_0`);
}
if (!(seconds > 0)) usageError(`SECONDS_EACH must be a positive number, not ${options.seconds}`);
if (!Number.isInteger(runCount) || runCount < 1) usageError(`RUNS must be a whole number from 1, not ${options.runs}`);

function currentCommit(): string {
  try {
    return execFileSync('git', ['describe', '--always', '--dirty'], { encoding: 'utf8', stdio: 'pipe' }).trim();
  } catch {
    return 'unknown'; // The sources came as an archive.
  }
}

const commit = currentCommit();
const site = await Site.open();
const { browser, machine } = await launch(site.url);

/** Puts a case on the site, and converts it there. */
async function prepare(network: Network, flags: readonly string[]) {
  const mounted = site.mount(network);
  return { network, mounted, conversion: await site.convert(mounted, flags) };
}

async function measure(suite: Suite, { name, folder, original, quantise, step, gguf }: Entry): Promise<Row> {
  const network = step ? withStep(readNetwork(folder), step) : readNetwork(folder);
  if (gguf) site.link('gguf', gguf);
  const facts = {
    network: name,
    commit,
    ownFlags: quantise?.flags,
    multiplyAdds: network.multiplyAdds,
    tokens: step && (step.past ? 1 : step.tokens.length),
  };
  const entrants: Record<string, Entrant> = {};
  let conversion: Conversion;
  try {
    const prepared = await prepare(network, [...suite.flags, ...(quantise?.flags ?? [])]);
    conversion = prepared.conversion;
    const asConverted = { ...network, toleranceOfMax: quantise?.toleranceOfMax ?? network.toleranceOfMax };
    for (const [label, contestant] of Object.entries(suite.contestants)) {
      if (contestant.engine === 'litert' && !network.formats.includes('tflite')) continue;
      if (contestant.engine === 'onnxruntime-web' && !network.formats.includes('onnx')) continue;
      if (contestant.engine === 'wllama' && !gguf) continue;
      if (contestant.engine === 'transformers') await site.addTransformers();
      entrants[label] = { ...prepared, contestant, network: contestant.engine === 'netkiln' ? asConverted : network };
    }
    if (original) {
      const float32 = await prepare(readNetwork(original), suite.flags);
      for (const [label, contestant] of Object.entries(suite.onOriginal ?? {})) {
        entrants[label] = { ...float32, contestant };
      }
    }
  } catch (error) {
    const why = (error as Error).message.trim().replaceAll(/\s+/g, ' ');
    return { ...facts, measurements: {}, failures: { netkiln: why } };
  }
  return { ...facts, conversion, ...(await race({ browser, site }, entrants, { ...suite, seconds })) };
}

const results = readResults(options.results);
const measured: Row[] = [];
try {
  for (const name of suiteNames) {
    const suite = SUITES[name];
    const entries = suite
      .entries({ cases: options.cases, softwareGpu: machine.softwareGpu && networkNames.length === 0 })
      .filter((entry) => networkNames.length === 0 || networkNames.includes(entry.name));
    // Measuring only some networks keeps the suite's other rows, if their caption is still true.
    const keepsRows = networkNames.length > 0 && JSON.stringify(results[name]?.machine) === JSON.stringify(machine);
    const earlier = keepsRows ? results[name].rows : [];
    const withEarlier = (rows: Row[]) => [...new Map([...earlier, ...rows].map((row) => [row.network, row])).values()];
    const runs: Row[][] = [];
    while (entries.length > 0 && runs.length < runCount) {
      const rows: Row[] = [];
      for (const entry of entries) {
        console.error(`${name}: ${entry.name}`);
        rows.push(await measure(suite, entry));
        // A long suite that is interrupted keeps what it has.
        if (runs.length === 0)
          writeResults(options.results, { ...results, [name]: { machine, rows: withEarlier(rows), isPartial: true } });
      }
      runs.push(rows);
      // Rows that were kept are the same in every run, so they would narrow the range.
      const typical = withEarlier(typicalRun(name, runs));
      results[name] = {
        machine,
        rows: typical,
        isPartial: keepsRows && results[name].isPartial,
        runs: earlier.length > 0 ? undefined : runs,
      };
      writeResults(options.results, results);
    }
    if (runs.length > 0)
      console.log(`\n${Object.values(tablesOf(name, { machine, rows: typicalRun(name, runs), runs })).join('\n\n')}\n`);
    measured.push(...runs.flat());
  }
} finally {
  await browser.close();
  await site.close();
}

const unknown = networkNames.filter((name) => !measured.some((row) => row.network === name));
if (unknown.length > 0) usageError(`the chosen suites have no network called ${unknown.join(' or ')}`);
// A peer that can't run a network is a finding. If netkiln can't, that is an error.
if (measured.some((row) => Object.keys(row.failures).some((label) => label.startsWith('netkiln'))))
  process.exitCode = 1;
