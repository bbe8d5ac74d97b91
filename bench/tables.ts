// Results as Markdown.

import { markdownTable } from 'markdown-table';
import { runsText } from './headlines.ts';
import { FMA_MULTIPLY_ADDS } from './protocol.ts';
import { geometricMean, type Measurement, median, type Row, type SuiteResult, speedUp } from './results.ts';
import { FLOAT32, LIMIT, LITERT, NETKILN, ORT, PLAIN_FLOAT32, PLAIN_SIMD, TRANSFORMERS, WLLAMA } from './suites.ts';

interface Column {
  readonly title: string;
  readonly cell: (row: Row) => string;
  readonly mean?: (rows: readonly Row[]) => string;
}

const threeDigits = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const shown = (value: number | undefined, format = threeDigits.format) => (value === undefined ? '–' : format(value));
const times = (value: number) => `${value.toFixed(2)}×`;

function column(title: string, value: (row: Row) => number | undefined): Column {
  return { title, cell: (row) => shown(value(row)) };
}

function ratio(title: string, value: (row: Row) => number | undefined): Column {
  return {
    title,
    cell: (row) => shown(value(row), times),
    mean(rows) {
      const values = rows.map(value).filter((each) => each !== undefined);
      return values.length > 0 ? `**${times(geometricMean(values))}**` : '–';
    },
  };
}

function figure(row: Row, label: string, value: (measurement: Measurement) => number): number | undefined {
  const measurement = row.measurements[label];
  return measurement && value(measurement);
}

/** netkiln's figure, then onnxruntime-web's. */
function both(title: string, value: (measurement: Measurement) => number): Column {
  return { title, cell: (row) => [NETKILN, ORT].map((label) => shown(figure(row, label, value))).join(' / ') };
}

const runMs = (row: Row, label: string) => figure(row, label, (measurement) => median(measurement.runMs));
const time = (label: string) => column(`${label}, ms`, (row) => runMs(row, label));

/** Two operations to a multiply-add. */
function gflops(multiplyAdds: number | undefined, milliseconds: number | undefined): number | undefined {
  return multiplyAdds && milliseconds ? (2 * multiplyAdds) / milliseconds / 1e6 : undefined;
}
const reached = (row: Row) => gflops(row.multiplyAdds, runMs(row, NETKILN));
const limit = (row: Row) => gflops(FMA_MULTIPLY_ADDS, runMs(row, LIMIT));

const SPEED = [time(NETKILN), time(ORT), ratio('speed-up', (row) => speedUp(row, NETKILN, ORT))];
const PLAIN_SPEED = [time(PLAIN_SIMD), ratio(`speed-up over ${ORT}`, (row) => speedUp(row, PLAIN_SIMD, ORT))];
const againstFloat32 = (quantised: string, float32: string) => [
  column(`${FLOAT32}, ms`, (row) => runMs(row, float32)),
  ratio('speed-up', (row) => speedUp(row, quantised, float32)),
];
const START = [
  both('first result, ms', (measurement) => median(measurement.firstResultMs)),
  ratio('sooner', (row) => speedUp(row, NETKILN, ORT, 'firstResultMs')),
];
const CODE = [
  both('code, KB', (measurement) => measurement.codeBytes / 1e3),
  both('code gzipped, KB', (measurement) => measurement.codeGzipBytes / 1e3),
];
const WEIGHTS = both('weights, MB', (measurement) => measurement.modelBytes / 1e6);
const MEMORY = both('wasm memory, MB', (measurement) => measurement.wasmBytes / 1e6);
const CONVERSION = [
  column('conversion, s', ({ conversion }) => conversion?.seconds),
  column('converter memory, MB', ({ conversion }) => conversion && conversion.peakBytes / 1e6),
];
const FOOTPRINT = [...START, MEMORY, ...CODE, WEIGHTS, ...CONVERSION];

const rate = (label: string) =>
  column(`${label}, tokens/s`, (row) => figure(row, label, ({ runMs }) => (1000 * (row.tokens ?? 1)) / median(runMs)));
const against = (peer: string): Column[] => [
  rate(peer),
  { ...ratio('speed-up', (row) => speedUp(row, NETKILN, peer)), mean: undefined },
];
const TOKEN_RATES = [rate(NETKILN), ...against(ORT), ...against(WLLAMA)];

/** By suite, then by the name that marks the table's place in the docs. */
const TABLES: Record<string, Record<string, Column[]>> = {
  'one-thread': {
    'one-thread': [
      ...SPEED,
      time(LITERT),
      ratio('speed-up', (row) => speedUp(row, NETKILN, LITERT)),
      { title: 'GFLOP/s, of the limit', cell: (row) => `${shown(reached(row))} of ${shown(limit(row))}` },
    ],
    'plain-simd': PLAIN_SPEED,
    footprint: FOOTPRINT,
  },
  'two-threads': { 'two-threads': [...SPEED, column('GFLOP/s', reached)] },
  quantised: {
    quantised: [...SPEED, ...againstFloat32(NETKILN, FLOAT32)],
    'quantised-plain-simd': [...PLAIN_SPEED, ...againstFloat32(PLAIN_SIMD, PLAIN_FLOAT32)],
    'quantised-footprint': [...START, MEMORY, WEIGHTS, ...CONVERSION],
  },
  language: { language: [...TOKEN_RATES, MEMORY, WEIGHTS] },
  'language-two-threads': { 'language-two-threads': TOKEN_RATES },
  transformers: {
    transformers: [rate(NETKILN), rate(TRANSFORMERS), column('share', (row) => speedUp(row, TRANSFORMERS, NETKILN))],
  },
  speech: { speech: [...SPEED, MEMORY] },
  mediapipe: { mediapipe: [time(NETKILN), time(LITERT), ratio('speed-up', (row) => speedUp(row, NETKILN, LITERT))] },
  operators: { operators: [...SPEED, CONVERSION[0]] },
  cases: { cases: SPEED, 'cases-footprint': FOOTPRINT },
  webgl: {
    webgl: [
      ...SPEED,
      both('draws', (measurement) => measurement.draws),
      both('programs', (measurement) => measurement.programs),
      both('textures, MB', (measurement) => measurement.textureBytes / 1e6),
      ...START,
      CODE[1],
    ],
  },
  webgpu: { webgpu: [...SPEED, both('dispatches', (measurement) => measurement.dispatches), ...START, CODE[1]] },
};

const literal = (text: string) => text.replaceAll(/[\\`*[\]<>|]/g, '\\$&');

function table(columns: readonly Column[], rows: readonly Row[]): string {
  const line = (row: Row) => [literal(row.network), ...columns.map(({ cell }) => cell(row))];
  const averaged = rows.filter((row) => !row.ownFlags);
  const lines = [
    ['network', ...columns.map(({ title }) => title)],
    ...averaged.map(line),
    ...(columns.some(({ mean }) => mean)
      ? [['**geometric mean**', ...columns.map(({ mean }) => mean?.(averaged) ?? '')]]
      : []),
    ...rows.filter((row) => row.ownFlags).map(line),
  ];
  return markdownTable(lines, { align: ['l', ...columns.map(() => 'r')] });
}

function caption(suite: string, result: SuiteResult): string {
  const { machine, rows } = result;
  const commits = [...new Set(rows.map((row) => row.commit))].join(' and ');
  const engines = [`netkiln ${commits}`];
  if (rows.some((row) => row.measurements[ORT])) engines.push(`${ORT} ${machine.peers[ORT]}`);
  if (rows.some((row) => row.measurements[LITERT])) engines.push(`${LITERT} ${machine.peers.litert}`);
  if (rows.some((row) => row.measurements[WLLAMA])) engines.push(`${WLLAMA} ${machine.peers.wllama}`);
  const lines = [`${machine.processor}; ${machine.browser}; ${engines.join(', ')}.`, ...runsText(suite, result)];
  if (/^(quantised|language)/.test(suite) && machine.exactInt8Product !== undefined) {
    lines.push(`This processor has ${machine.exactInt8Product ? 'an' : 'no'} exact 8-bit product.`);
  }
  if (suite === 'webgl' || suite === 'webgpu') {
    lines.push(`Adapter: ${literal(machine[suite])}.`);
    if (machine.softwareGpu) lines.push('**This is software rendering: its times say little about a real GPU.**');
  }
  for (const { network, failures } of rows) {
    for (const [label, why] of Object.entries(failures))
      lines.push(literal(`\n- ${label} failed on ${network}: ${why}`));
  }
  return lines.join('\n');
}

/** A suite's tables by name. Under the first goes what they were measured on, and what failed. */
export function tablesOf(suite: string, result: SuiteResult): Record<string, string> {
  const tables = Object.entries(TABLES[suite]).map(([name, columns]) => [name, table(columns, result.rows)]);
  tables[0][1] += `\n\n${caption(suite, result)}`;
  return Object.fromEntries(tables);
}
