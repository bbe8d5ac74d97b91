// The files that the pages load, served on loopback from a scratch folder.

import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { CONVERT_MODEL, scratchFolder } from '../tests/support/convert.js';
import { serve } from '../tests/support/server.js';
import { modelIn } from '../tests/support/test-data.js';
import type { Network } from './networks.ts';
import type { Conversion, Download } from './results.ts';

const execute = promisify(execFile);
const HERE = import.meta.dirname;
const MODEL_FILE = /weights\.bin$|\.gguf$|\/model\.(onnx|tflite)/;

export class Site {
  readonly #root: string;
  readonly #server: Awaited<ReturnType<typeof serve>>;
  readonly #gzipBytes = new Map<string, number>();

  private constructor(root: string, server: Awaited<ReturnType<typeof serve>>) {
    this.#root = root;
    this.#server = server;
  }

  static async open(): Promise<Site> {
    const root = scratchFolder();
    symlinkSync(join(HERE, 'node_modules'), join(root, 'peers'));
    const icon = '<link rel="icon" href="data:,">';
    writeFileSync(join(root, 'index.html'), `<!doctype html>${icon}<script type="module" src="driver.js"></script>`);
    await build({
      absWorkingDir: HERE,
      entryPoints: { driver: 'page/driver.ts', litert: '@litertjs/core' },
      outdir: root,
      bundle: true,
      format: 'esm',
      minify: true,
    });
    const flags = ['--target=wasm32', '-O2', '-mrelaxed-simd', '-nostdlib', '-Wl,--no-entry', '--no-default-config'];
    await execute('clang++', [...flags, join(HERE, 'page/fma_limit.cpp'), '-o', join(root, 'fma_limit.wasm')]);
    return new Site(root, await serve(root, { isolated: true }));
  }

  get url(): string {
    return this.#server.url;
  }

  /** Transformers.js with netkiln inside. It is large, so only the suite that times it asks for it. */
  async addTransformers(): Promise<void> {
    await build({
      stdin: { contents: "export * from '@huggingface/transformers';", resolveDir: HERE },
      nodePaths: [join(HERE, '../examples/node_modules')],
      alias: { 'onnxruntime-web/webgpu': join(HERE, '../npm/src/onnxruntime/index.ts') },
      outfile: join(this.#root, 'transformers.js'),
      bundle: true,
      format: 'esm',
    });
  }

  link(name: string, folder: string): void {
    if (!existsSync(join(this.#root, name))) symlinkSync(folder, join(this.#root, name));
  }

  /** Gives a network a folder of its own, with the case in `source`. Returns that folder's URL path. */
  mount(network: Network): string {
    const folder = mkdtempSync(join(this.#root, 'network-'));
    symlinkSync(network.folder, join(folder, 'source'));
    return `/${basename(folder)}`;
  }

  /** Converts a mounted network into `converted`, beside `source`. */
  async convert(mounted: string, flags: readonly string[], program = CONVERT_MODEL): Promise<Conversion> {
    const folder = join(this.#root, mounted);
    const command = [program, modelIn(join(folder, 'source')) as string, '-o', join(folder, 'converted'), '--quiet'];
    const { stdout } = await execute('python3', [join(HERE, 'measure_process.py'), ...command, ...flags]).catch(
      ({ stderr, message }) => Promise.reject(new Error(stderr || message)),
    );
    return JSON.parse(stdout);
  }

  /** What has been downloaded since the last call. */
  takeDownload(): Download {
    const download = { codeBytes: 0, codeGzipBytes: 0, modelBytes: 0 };
    for (const path of new Set<string>(this.#server.requests.splice(0))) {
      if (path === '/' || path === '/driver.js') continue;
      const file = join(this.#root, path);
      const size = statSync(file, { throwIfNoEntry: false })?.size;
      if (size === undefined) continue;
      if (MODEL_FILE.test(path)) {
        download.modelBytes += size;
        continue;
      }
      const gzipBytes = this.#gzipBytes.get(path) ?? gzipSync(readFileSync(file)).length;
      this.#gzipBytes.set(path, gzipBytes);
      download.codeBytes += size;
      download.codeGzipBytes += gzipBytes;
    }
    return download;
  }

  async close(): Promise<void> {
    await this.#server.close();
  }
}
