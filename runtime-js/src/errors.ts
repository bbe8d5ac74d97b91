import type { ErrorCode, ModelError } from '../types/index.d.ts';

export const messageOf = (error: unknown): string => (error as Error)?.message ?? String(error);

/** A subclass would show its minified name in every console. */
const ours = new WeakSet<object>();

export function failure(code: ErrorCode, message: string, cause?: unknown): ModelError {
  const error = cause ? new Error(`${message}: ${messageOf(cause)}`, { cause }) : new Error(message);
  ours.add(error);
  return Object.assign(error, { code });
}

export function fail(code: ErrorCode, message: string, cause?: unknown): never {
  throw failure(code, message, cause);
}

export const aborted = (signal: AbortSignal): ModelError =>
  Object.assign(failure('ABORTED', 'Loading was aborted', signal.reason), { name: 'AbortError' });

export const progressFailed = (error: unknown): ModelError => failure('BAD_OPTION', 'onProgress threw', error);

/** Keeps an error of ours, and gives any other a code and a context. */
export const explained = (error: unknown, code: ErrorCode, context: string): ModelError =>
  ours.has(error as object) ? (error as ModelError) : failure(code, context, error);

export const quote = (name: unknown): string => JSON.stringify(name);

export const shapeText = (shape: readonly unknown[]): string => `[${shape.join(', ')}]`;
