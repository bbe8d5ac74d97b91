// The benchmark's JSON file.

import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import type { Resources } from './protocol.ts';

export interface Download {
  /** Everything but the model's file or weights. */
  readonly codeBytes: number;
  readonly codeGzipBytes: number;
  readonly modelBytes: number;
}

export interface Measurement extends Resources, Download {
  /** One time per turn, and one per cold start. */
  readonly runMs: readonly number[];
  readonly firstResultMs: readonly number[];
}

export interface Conversion {
  readonly seconds: number;
  /** Of the largest process, be it the converter or a compiler that it starts. */
  readonly peakBytes: number;
}

/** One network. A contestant that failed, or whose outputs were wrong, has a failure and no measurement. */
export interface Row {
  readonly network: string;
  readonly commit: string;
  /** Those that the network was converted with beside its suite's. They keep it out of the suite's means. */
  readonly ownFlags?: readonly string[];
  readonly multiplyAdds?: number;
  /** What one run of a language model reads. */
  readonly tokens?: number;
  readonly conversion?: Conversion;
  readonly measurements: Partial<Record<string, Measurement>>;
  readonly failures: Record<string, string>;
}

export interface Machine {
  readonly processor: string;
  /** Whether the relaxed dot product is exact over all 8 bits. Absent where the system doesn't say. */
  readonly exactInt8Product?: boolean;
  readonly browser: string;
  readonly peers: Readonly<Record<string, string>>;
  readonly webgl: string;
  readonly webgpu: string;
  readonly softwareGpu: boolean;
}

export interface SuiteResult {
  readonly machine: Machine;
  readonly rows: Row[];
  /** With RUNS, every run's rows. `rows` is then the typical one. */
  readonly runs?: readonly Row[][];
  /** Whether the suite was interrupted in its first run. */
  readonly isPartial?: boolean;
}

export type Results = Record<string, SuiteResult>;

export function readResults(path: string): Results {
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')) : {};
}

export function writeResults(path: string, results: Results): void {
  writeFileSync(path, `${JSON.stringify(results, null, 1)}\n`);
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export function geometricMean(values: readonly number[]): number {
  return Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
}

/** How many times less time one contestant takes than another, as the ratio of their medians. */
export function speedUp(row: Row, of: string, over: string, times: 'runMs' | 'firstResultMs' = 'runMs') {
  const [ours, theirs] = [row.measurements[of], row.measurements[over]];
  return ours && theirs ? median(theirs[times]) / median(ours[times]) : undefined;
}

/** The geometric mean of the speed-ups, over the rows that count toward their suite's means. */
export function meanSpeedUp(rows: readonly Row[], of: string, over: string, times?: 'runMs' | 'firstResultMs'): number {
  const counted = rows.filter((row) => !row.ownFlags);
  return geometricMean(counted.flatMap((row) => speedUp(row, of, over, times) ?? []));
}
