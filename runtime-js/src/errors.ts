import type { ErrorCode, ModelError } from '../types/index.d.ts';

export const messageOf = (error: unknown): string => (error as Error)?.message ?? String(error);

export class Failure extends Error implements ModelError {
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, cause?: unknown) {
    super(cause ? `${message}: ${messageOf(cause)}` : message, cause ? { cause } : {});
    this.code = code;
  }
}

export function fail(code: ErrorCode, message: string, cause?: unknown): never {
  throw new Failure(code, message, cause);
}

/** Keeps an error of ours, and gives any other a code and a context. */
export const explained = (error: unknown, code: ErrorCode, context: string): Failure =>
  error instanceof Failure ? error : new Failure(code, context, error);

export const quote = (name: unknown): string => JSON.stringify(name);

export const shapeText = (shape: readonly unknown[]): string => `[${shape.join(', ')}]`;
