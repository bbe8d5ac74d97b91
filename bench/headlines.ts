// The figures that stand for a whole suite. Each is the median of the suite's runs, with their range.

import { meanSpeedUp, median, type Results, type Row, type SuiteResult, speedUp } from './results.ts';
import { LITERT, NETKILN, ORT, SUITES, WLLAMA } from './suites.ts';

type Figure = (rows: readonly Row[]) => number;

const over =
  (peer: string, times?: 'firstResultMs'): Figure =>
  (rows) =>
    meanSpeedUp(rows, NETKILN, peer, times);

/** A suite's second contestant is the peer that it is about. */
const peerOf = (suite: string): string => Object.keys(SUITES[suite].contestants)[1];

/** The run with the middle speed-up, or of two in the middle the lower. */
export function typicalRun(suite: string, runs: readonly Row[][]): Row[] {
  const figure = over(peerOf(suite));
  return runs.toSorted((a, b) => figure(a) - figure(b))[(runs.length - 1) >> 1];
}

/** What a table's caption says of its runs, if there were several. */
export function runsText(suite: string, { runs = [] }: SuiteResult): string[] {
  const means = runs.map((rows) => `${over(peerOf(suite))(rows).toFixed(2)}×`);
  return runs.length > 1
    ? [`This is the middle one of ${runs.length} runs, whose means against ${peerOf(suite)} were ${means.join(', ')}.`]
    : [];
}

const rounded = (value: number): string => value.toFixed(value < 10 ? 1 : 0);

function times({ rows, runs = [rows] }: SuiteResult, figure: Figure): string {
  const values = runs.map(figure);
  const range = runs.length > 1 ? ` (${rounded(Math.min(...values))} to ${rounded(Math.max(...values))})` : '';
  return `**${rounded(median(values))} times**${range}`;
}

const countWith = ({ rows }: SuiteResult, peer: string): number =>
  rows.filter((row) => !row.ownFlags && speedUp(row, NETKILN, peer) !== undefined).length;

const forNextToken =
  (peer: string): Figure =>
  (rows) =>
    over(peer)(rows.filter(({ network }) => network === 'smollm2_int4/next'));

function codeText({ rows }: SuiteResult): string {
  const sizes = (label: string) =>
    rows.flatMap((row) => row.measurements[label]?.codeGzipBytes ?? []).map((bytes) => bytes / 1e3);
  const [least, most] = [Math.min, Math.max].map((bound) => Math.round(bound(...sizes(NETKILN))));
  const theirs = Math.min(...sizes(ORT)).toLocaleString('en', { maximumSignificantDigits: 3 });
  return `**${least} to ${most} KB** of gzipped code for each of those, where ${ORT} has ${theirs} KB.`;
}

/** By the name that marks its line in the README: the suite that it comes from, and its text. */
const HEADLINES: Record<string, [string, (result: SuiteResult) => string]> = {
  'one-thread': [
    'one-thread',
    (result) =>
      `${times(result, over(ORT))} ${ORT}'s speed on ${countWith(result, ORT)} standard networks, and ` +
      `${times(result, over(LITERT))} ${LITERT}'s (XNNPACK) on the ${countWith(result, LITERT)} convolutional ones.`,
  ],
  cases: [
    'cases',
    (result) =>
      `${times(result, over(ORT))} ${ORT}'s speed on ${countWith(result, ORT)} published models, with the first result ` +
      `${times(result, over(ORT, 'firstResultMs'))} sooner.`,
  ],
  code: ['cases', codeText],
  mediapipe: [
    'mediapipe',
    (result) =>
      `${times(result, over(LITERT))} ${LITERT}'s speed on ${countWith(result, LITERT)} of MediaPipe's TFLite models.`,
  ],
  language: [
    'language',
    (result) =>
      `${times(result, forNextToken(ORT))} ${ORT}'s speed for each new token of SmolLM2-135M in 4 bits, and ` +
      `${times(result, forNextToken(WLLAMA))} ${WLLAMA}'s.`,
  ],
};

/** The README's lines for the suites that have results. A line that lacks one of its figures is left out. */
export function headlinesOf(results: Results): Map<string, string> {
  const lines = Object.entries(HEADLINES).flatMap(([name, [suite, text]]): [string, string][] =>
    results[suite] ? [[name, text(results[suite])]] : [],
  );
  return new Map(lines.filter(([, line]) => !/NaN|Infinity|∞/.test(line)));
}
