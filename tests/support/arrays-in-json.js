// A replacer and a reviver that carry typed arrays through JSON, bit for bit.

import { Buffer } from 'node:buffer';

export const withArrays = (_key, value) =>
  ArrayBuffer.isView(value)
    ? {
        array: value.constructor.name,
        bytes: Buffer.from(value.buffer, value.byteOffset, value.byteLength).toString('base64'),
      }
    : value;

export const fromArrays = (_key, value) =>
  typeof value?.array === 'string'
    ? new globalThis[value.array](new Uint8Array(Buffer.from(value.bytes, 'base64')).buffer)
    : value;
