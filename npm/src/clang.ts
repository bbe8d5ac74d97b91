// Compiles kernels with clang and wasm-ld as WebAssembly.

import { commands, Exit, runLLVM, type Tree } from '@yowasp/clang';
import type { Progress } from '../types/index.d.ts';
import { COMPILER_CRASHED } from './advice.ts';
import type { CompileJob } from './core.ts';

/** Eigen's headers and Emscripten's versions of the SSE headers, by the names that include them. */
export type Headers = Record<string, string>;

const LIBRARIES = ['/usr/lib/wasm32-wasip1/libc.a', '/usr/lib/wasm32-unknown-wasip1/libclang_rt.builtins.a'];

/** What em++ makes of -msse4.1, and one function that only Emscripten's C library has. */
const EIGEN_FLAGS = [
  ...['SSE', 'SSE2', 'SSE3', 'SSSE3', 'SSE4_1', 'EMSCRIPTEN'].map((name) => `-D__${name}__`),
  '-Disnanf=__builtin_isnan',
  '-isystem/include',
];
const MOST_OUTPUT = 4000;

function treeOf(files: Iterable<[string, string | Uint8Array]>): Tree {
  const tree: Tree = {};
  for (const [path, content] of files) {
    const names = path.split('/');
    const file = names.pop() as string;
    let folder = tree;
    for (const name of names) {
      folder[name] ??= {};
      folder = folder[name] as Tree;
    }
    folder[file] = content;
  }
  return tree;
}

/** clang's file system can't follow a path with `..` in it. */
function withPlainIncludes([path, text]: [string, string]): [string, string] {
  const resolve = (_: string, name: string) => `#include <${new URL(name, `file:///${path}`).pathname.slice(1)}>`;
  return [`include/${path}`, text.replace(/#include "(\.\.\/[^"]+)"/g, resolve)];
}

async function run(tool: 'clang++' | 'wasm-ld', args: string[], files: Tree): Promise<Tree> {
  let output = '';
  const collect = (bytes: Uint8Array | null): void => {
    if (bytes) output += new TextDecoder().decode(bytes);
  };
  try {
    return (await commands[tool](args, files, { stdout: collect, stderr: collect, decodeASCII: false })) as Tree;
  } catch (error) {
    const how = error instanceof Exit ? `with status ${error.code}` : `(${(error as Error).message})`;
    // A lack of stack or memory shows as one of many traps, or as LLVM's own report.
    const crashed = !(error instanceof Exit) || /out of memory/i.test(output);
    const lines = [`${tool} failed ${how}`, output.slice(0, MOST_OUTPUT).trimEnd(), crashed && COMPILER_CRASHED];
    throw new Error(lines.filter(Boolean).join('\n'));
  }
}

export async function loadClang(progress: (progress: Progress) => void = () => {}): Promise<void> {
  await runLLVM(null as never, undefined, {
    fetchProgress: ({ doneLength, totalLength }) =>
      progress({ activity: 'Downloading the compiler', loaded: doneLength, total: totalLength }),
  });
}

/** Call loadClang() first. `eigen` is for a job that uses Eigen. */
export async function compileModule(
  sources: Iterable<[string, string | Uint8Array]>,
  { file, compile, link }: CompileJob['modules'][number],
  eigen?: Headers,
): Promise<Uint8Array<ArrayBuffer>> {
  const files = treeOf([...sources, ...Object.entries(eigen ?? {}).map(withPlainIncludes)]);
  const compiled = await run('clang++', eigen ? [...compile, ...EIGEN_FLAGS] : compile, files);
  return (await run('wasm-ld', [...link, ...LIBRARIES], compiled))[file] as Uint8Array<ArrayBuffer>;
}
