// Spells the options of convert() as the flags of convert-model, which alone knows what they mean.

import type { Bytes, ConvertOptions, ModelSource } from '../types/index.d.ts';
import type { Request } from './core.ts';
import { EQUALS, GIVEN } from './disk.ts';

const isBytes = (value: unknown): value is Bytes =>
  ArrayBuffer.isView(value) ||
  value instanceof Blob ||
  Object.prototype.toString.call(value) === '[object ArrayBuffer]';

/** An array of bytes is a file's content. Any other typed array is a list of numbers. */
const isList = (value: unknown): value is ArrayLike<unknown> =>
  Array.isArray(value) || (ArrayBuffer.isView(value) && (value as Uint8Array).BYTES_PER_ELEMENT > 1);

function asFile(bytes: Bytes): Uint8Array<ArrayBuffer> | Blob {
  if (bytes instanceof Blob) return bytes;
  if (!ArrayBuffer.isView(bytes)) return new Uint8Array(bytes);
  return new Uint8Array(bytes.buffer as ArrayBuffer, bytes.byteOffset, bytes.byteLength);
}

const headOf = (bytes: Bytes): Promise<string> => new Blob([asFile(bytes).slice(0, 64)]).text();

/** JSON.stringify() has no BigInt, NaN, infinity or -0. The converter reads the first three as strings. */
function jsonOf(value: unknown): string {
  if (isList(value)) return `[${Array.from(value, jsonOf)}]`;
  if (Object.is(value, -0)) return '-0.0';
  const needsQuotes = typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value));
  return JSON.stringify(needsQuotes ? `${value}` : value);
}

/** A value of --shape, --dim or --constant. */
const valueText = (value: unknown): string =>
  typeof value === 'string' ? value.replaceAll('=', EQUALS) : jsonOf(value);

/** The converter takes a file for a graph if its name ends in .json, and tells ONNX from TFLite by content. */
async function fileNameOf(model: Bytes, name?: string): Promise<string> {
  const isGraph = /^\s*[{/]/.test(await headOf(model));
  const chosen = (name || (model as File).name || '').replace(/^.*[/\\]/, '') || (isGraph ? 'model' : 'model.onnx');
  return isGraph && !/.\.(json|onnx|tflite)$/i.test(chosen) ? `${chosen}.json` : chosen;
}

/** `pathOf` turns a URL into a path. */
export async function requestFor(
  model: ModelSource,
  options: ConvertOptions & { inspect?: boolean },
  pathOf: (url: URL) => string,
): Promise<Request> {
  const { name, externalData = [], signal: _signal, onProgress: _onProgress, ...flags } = options;
  const request: Request = { arguments: [], isCommandLine: false, given: new Map() };
  const give = (path: string, bytes: Bytes): string => {
    if (!isBytes(bytes)) throw new TypeError(`the data of ${path} must be bytes or a Blob`);
    const place = GIVEN + path;
    request.given.set(place, asFile(bytes));
    return place;
  };

  for (const [key, value] of Object.entries(flags)) {
    if (value === undefined || value === null || value === false) continue;
    const flag = ['o', 'output'].includes(key) ? '-o' : `--${key.replace(/[A-Z]/g, '-$&').toLowerCase()}`;
    // With its value attached, a flag can't take that value for another flag.
    const add = (text: string) =>
      request.arguments.push(...(text ? [flag + (flag === '-o' ? '' : '=') + text] : [flag, '']));
    if (value === true) request.arguments.push(flag);
    else if (value instanceof URL) add(pathOf(value));
    else if (typeof value !== 'object' || Array.isArray(value)) for (const item of [value].flat()) add(`${item}`);
    else {
      for (const [input, item] of Object.entries(value)) {
        if (key === 'state' && `${item}`.includes('='))
          throw new TypeError(`a state's output can't have = in its name, as '${item}' has`);
        const kind = isBytes(item) && !isList(item) && ((await headOf(item)).startsWith('NUMPY', 1) ? 'npy' : 'pb');
        add(`${input}=${kind ? give(`constant ${request.given.size}.${kind}`, item as Bytes) : valueText(item)}`);
      }
    }
  }

  let path: string;
  if (isBytes(model)) {
    for (const file of externalData) give(file.path, file.data);
    path = give(await fileNameOf(model, name), model);
  } else if (typeof model === 'string' || model instanceof URL) {
    if (externalData.length > 0) throw new TypeError('externalData is for a model that is given as bytes');
    path = model instanceof URL ? pathOf(model) : model;
  } else {
    throw new TypeError('the model must be a path, a URL, bytes or a Blob');
  }
  // In front, no flag can take it for its value.
  request.arguments.unshift(path.startsWith('-') ? `./${path}` : path);
  return request;
}
