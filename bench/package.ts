// `make bench-package`: the npm package against the native build, in conversion time and in the speed of its modules.

import { basename, join } from 'node:path';
import { parseArgs } from 'node:util';
import { markdownTable } from 'markdown-table';
import { CONVERT_MODEL, NATIVE_CONVERTER, outputOf, scratchFolder } from '../tests/support/convert.js';
import { launch } from './machine.ts';
import { cachedCases, casesIn, readNetwork } from './networks.ts';
import { race } from './race.ts';
import { geometricMean, median } from './results.ts';
import { Site } from './site.ts';
import { EIGHT } from './suites.ts';

const CONVERSIONS_EACH = 3;

// With ccache in front of Emscripten, the native build would compile each model only once.
delete process.env.EM_COMPILER_WRAPPER;

const text = { type: 'string', default: '' } as const;
const { values: options } = parseArgs({ options: { cases: text, networks: text, seconds: text } });
const names = options.networks.split(/[\s,]+/).filter(Boolean);
const isChosen = (folder: string) => names.length === 0 || names.includes(basename(folder));

type Pair = { name: string; native: number; npm: number };

function print(unit: string, rows: Pair[], last: string[]): void {
  const cells = rows.map(({ name, native, npm }) => [name, ...[native, npm, npm / native].map((n) => n.toFixed(2))]);
  console.log(`\n${markdownTable([['model', `native, ${unit}`, `package, ${unit}`, 'ratio'], ...cells, last])}\n`);
}

async function secondsToConvert(program: string, folder: string): Promise<number> {
  const start = performance.now();
  await outputOf(program, [join(folder, 'model.onnx'), '-o', scratchFolder()]);
  return (performance.now() - start) / 1000;
}

async function timeConversions(folders: string[]): Promise<void> {
  const rows: Pair[] = [];
  for (const folder of folders) {
    console.error(`converting ${basename(folder)}`);
    const [native, npm]: number[][] = [[], []];
    for (let turn = 0; turn < CONVERSIONS_EACH; ++turn) {
      native.push(await secondsToConvert(NATIVE_CONVERTER, folder));
      npm.push(await secondsToConvert(CONVERT_MODEL, folder));
    }
    rows.push({ name: basename(folder), native: median(native), npm: median(npm) });
  }
  const [native, npm] = (['native', 'npm'] as const).map((key) => rows.reduce((sum, row) => sum + row[key], 0));
  print('s', rows, ['total (target: a ratio of at most 5)', ...[native, npm, npm / native].map((n) => n.toFixed(2))]);
}

async function timeModules(folders: string[]): Promise<void> {
  const rules = { seconds: Number(options.seconds || 1), minimumRounds: 7, coldStarts: 1 };
  const wasm = { engine: 'netkiln', backend: 'wasm', threads: 1 } as const;
  const rows: Pair[] = [];
  const site = await Site.open();
  const { browser } = await launch(site.url);
  try {
    for (const network of folders.map(readNetwork)) {
      console.error(`running ${network.name}`);
      const [native, npm] = [site.mount(network), site.mount(network)];
      await site.convert(native, [], NATIVE_CONVERTER);
      await site.convert(npm, [], CONVERT_MODEL);
      const entrant = (mounted: string) => ({ contestant: wasm, network, mounted });
      const entrants = { native: entrant(native), npm: entrant(npm) };
      const { measurements, failures } = await race({ browser, site }, entrants, rules);
      if (Object.keys(failures).length > 0) throw new Error(`${network.name}: ${JSON.stringify(failures)}`);
      const runMs = (label: string) => median(measurements[label]?.runMs ?? []);
      rows.push({ name: network.name, native: runMs('native'), npm: runMs('npm') });
    }
  } finally {
    await browser.close();
    await site.close();
  }
  const mean = geometricMean(rows.map(({ native, npm }) => npm / native));
  print('ms', rows, ['geometric mean (target: at most 1.05)', '', '', mean.toFixed(3)]);
}

const models = casesIn(join(options.cases, 'models')).filter(isChosen);
const networks = EIGHT.filter(isChosen);
if (models.length + networks.length === 0 || (names.length === 0 && models.length === 0)) {
  console.error(`${options.cases}/models holds no such case`);
  process.exit(2);
}
if (models.length > 0) await timeConversions(models);
if (networks.length > 0) await timeModules(cachedCases('bench', networks));
