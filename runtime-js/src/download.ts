import type { ErrorCode, LoadOptions, ModelError, Prefetched } from '../types/index.d.ts';
import type { FileCache } from './cache.ts';
import { checksum } from './checksum.ts';
import { aborted, explained, fail, progressFailed } from './errors.ts';
import type { Folder } from './folder.ts';
import type { Plan } from './manifest.ts';
import { type Chunks, isAddress, open, type Source } from './source.ts';

/** The inside of a Prefetched. Only workerd.js puts compiled modules in one: they can't be posted everywhere. */
export interface Stock extends Prefetched {
  readonly files: Readonly<Record<string, Source | WebAssembly.Module>>;
}

const WASM_MAGIC = 0x6d736100;
export const OTHER_CONVERSION =
  'is not from the same conversion as index.js. Deploy the whole folder, and check caches';
const BUNDLER_HINT = 'a bundler may have left it behind (for Vite, list the package in optimizeDeps.exclude)';

/** What is wrong with a file that should fill `bytes` and start with `mark`, if any, and of which `length` bytes came. */
function diagnose(bytes: Uint8Array, length: number, mark?: number): [ErrorCode, string] | undefined {
  const head = bytes.slice(0, Math.min(length, 64));
  const marked = mark === undefined || head.subarray(0, 4).every((byte, i) => byte === ((mark >>> (8 * i)) & 0xff));
  if (marked && length === bytes.length) return undefined;
  if (/^(\xef\xbb\xbf)?\s*</.test(String.fromCharCode(...head))) {
    return ['FILE_IS_HTML', `is an HTML page. The server lacks the file, or ${BUNDLER_HINT}`];
  }
  // Every module has the same mark, so a short one may be another conversion's, and whole.
  const isWholeModule = mark === WASM_MAGIC && length > 64 && WebAssembly.validate(bytes.slice(0, length));
  if (!marked || length > bytes.length || isWholeModule) return ['FILE_MISMATCH', OTHER_CONVERSION];
  return ['FILE_CUT_OFF', `was cut off after ${length} of ${bytes.length} bytes`];
}

/** Gets and checks the files of one back end. */
export class Download {
  readonly #folder: Folder;
  readonly #plan: Plan;
  readonly #options: LoadOptions;
  readonly #stock?: Stock['files'];
  readonly #cache?: FileCache;
  readonly #streams = new Set<Chunks>();
  #closed = false;
  #loaded = 0;
  #total = 0;

  constructor(folder: Folder, plan: Plan, options: LoadOptions, cache?: FileCache) {
    this.#cache = cache;
    this.#folder = folder;
    this.#plan = plan;
    this.#options = options;
    this.#stock = (options.prefetched as Stock | undefined)?.files;
  }

  /** Whether to choose this file where there is a choice: with `prefetched`, nothing else should be needed. */
  offers(name: string): boolean {
    return !this.#stock || name in this.#stock;
  }

  size(name: string): number {
    return this.#folder.manifest.files[name][0];
  }

  /** Settles like `work`, or rejects as soon as the load is aborted. */
  unlessAborted<T>(work: Promise<T>): Promise<T> {
    const { signal } = this.#options;
    if (!signal) return work;
    return new Promise((resolve, reject) => {
      const abort = (): void => reject(aborted(signal));
      if (signal.aborted) abort();
      signal.addEventListener('abort', abort);
      work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
    });
  }

  /** Streams a file into `bytes`, which has its size. Start all files at once, so that progress has its true total. */
  read(name: string, bytes: Uint8Array = new Uint8Array(this.size(name))): Promise<Uint8Array> {
    this.#total += bytes.length;
    return this.unlessAborted(this.#gather(name, bytes));
  }

  /** Like read(), but a module that the host has compiled stays as it is. */
  async content(name: string): Promise<Uint8Array | WebAssembly.Module> {
    const stocked = this.#stock?.[name];
    return stocked && stocked instanceof WebAssembly.Module ? stocked : this.read(name);
  }

  /** Stops whatever is still arriving. */
  close(): void {
    this.#closed = true;
    this.#cache?.close();
    for (const chunks of this.#streams) chunks.cancel().catch(() => {});
  }

  #given(name: string): unknown {
    return (name === 'weights.bin' && this.#options.weights) || this.#stock?.[name];
  }

  #locate(name: string): Source {
    const given = this.#given(name);
    if (given) return given as Source;
    const asset = this.#folder.assets[name]();
    // The suffix only speaks to Vite. Servers, caches and a replacement fetch should see the plain name.
    return typeof asset === 'string'
      ? this.#folder.decodeBase64(asset, this.size(name))
      : asset.href.replace(/\?no-inline$/, '');
  }

  async #gather(name: string, bytes: Uint8Array): Promise<Uint8Array> {
    const mark = name.endsWith('.wasm') ? WASM_MAGIC : this.#plan.id;
    let at = 0;
    for (const part of (!this.#given(name) && this.#folder.manifest.shards?.[name]) || [name]) {
      await this.#stream(part, bytes.subarray(at, at + this.size(part)), at ? undefined : mark);
      at += this.size(part);
    }
    return bytes;
  }

  async #stream(name: string, bytes: Uint8Array, mark?: number): Promise<void> {
    let label = name;
    let chunks: Chunks;
    try {
      const source = this.#locate(name);
      if (isAddress(source)) label += ` (${`${source}`.slice(0, 200)})`;
      const fetch = this.#cache?.fetcher(`${this.#plan.id}-${bytes.length}-${name}`) ?? this.#options.fetch;
      chunks = await open(source, { ...this.#options, fetch });
    } catch (error) {
      throw openFailed(label, error);
    }
    this.#streams.add(chunks);
    if (this.#closed) this.close();

    let length = 0;
    let sum = 0;
    while (length <= bytes.length && !this.#closed) {
      const { value } = await chunks.read().catch((error: { syscall?: string }) => {
        // A file on disk is opened by its first read.
        if (error?.syscall) throw openFailed(label, error);
        fail('FILE_CUT_OFF', `${label} was cut off after ${length} of ${bytes.length} bytes`, error);
      });
      if (!value || this.#closed) break;
      if (!value.subarray) fail('BAD_OPTION', `${label} must come in Uint8Arrays`);
      const part = value.subarray(0, bytes.length - length);
      bytes.set(part, length);
      const summed = length - (length % 8);
      length += value.length;
      if (part.length)
        sum = checksum(sum, bytes.subarray(summed, length < bytes.length ? length - (length % 8) : length));
      this.#loaded += part.length;
      try {
        this.#options.onProgress?.({ loaded: this.#loaded, total: this.#total });
      } catch (error) {
        throw progressFailed(error);
      }
    }
    const problem = diagnose(bytes, length, mark);
    if (problem) fail(problem[0], `${label} ${problem[1]}`);
    if (sum !== this.#folder.manifest.files[name][1])
      fail('FILE_MISMATCH', `${label} is damaged, or ${OTHER_CONVERSION}`);
  }
}

function openFailed(label: string, cause: unknown): ModelError {
  const error = explained(cause, 'DOWNLOAD_FAILED', `Could not get ${label}`);
  if (/status 404|ENOENT/.test(error.message)) error.message += `. If the folder has it, ${BUNDLER_HINT}`;
  return error;
}
