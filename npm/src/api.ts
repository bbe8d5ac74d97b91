// convert() and inspect(), for Node and for browsers alike.

import type { Conversion, ConvertOptions, Inspection, InspectOptions, ModelSource } from '../types/index.d.ts';
import type { Outcome } from './core.ts';
import { EQUALS, GIVEN } from './disk.ts';

export class ConversionError extends Error {
  override readonly name = 'ConversionError';
  readonly status: 1 | 2;

  constructor(message: string, status: 1 | 2) {
    super(message);
    this.status = status;
  }
}

export type Watchers = Pick<InspectOptions, 'signal' | 'onProgress'>;
export type Execute = (model: ModelSource, options: ConvertOptions & { inspect?: boolean }) => Promise<Outcome>;

const textOf = (bytes: Uint8Array): string =>
  new TextDecoder().decode(bytes).replaceAll(GIVEN, '').replaceAll(EQUALS, '=');

function summaryOf<Summary>({ status, errors, summary }: Outcome): Summary {
  if (status !== 0) throw new ConversionError(textOf(errors).replace('convert-model: ', '').trim(), status as 1 | 2);
  return JSON.parse(textOf(summary));
}

export function apiOf(execute: Execute) {
  return {
    async convert(model: ModelSource, options: ConvertOptions = {}): Promise<Conversion> {
      const outcome = await execute(model, options);
      return { summary: summaryOf(outcome), files: Object.fromEntries(outcome.files) };
    },
    async inspect(model: ModelSource, options: InspectOptions = {}): Promise<Inspection> {
      return summaryOf(await execute(model, { ...options, inspect: true }));
    },
  };
}
