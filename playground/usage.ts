// The lines that use a converted folder, and the command that makes the same one. Names stay text in both.

import type { ConvertOptions, Port, Summary } from 'netkiln';
import { requestFor } from '../npm/src/request.ts';
import { shellWord } from '../npm/src/shell-word.ts';
import { arrayOf } from '../runtime-js/src/tensor.ts';
import type { TensorType } from '../runtime-js/types/index.d.ts';

/** A name that is harmless in a zip, an import and a shell. */
export function folderName(model: string): string {
  const words = model.replace(/\.[^.]*$/, '').match(/[\p{L}\p{N}_]+/gu);
  return [...(words?.join('-') ?? 'model')].slice(0, 60).join('');
}

/** Also escapes what is invisible, and the < that could end a script element. */
function stringLiteral(text: string): string {
  const escaped = text
    .replace(/['\\]/g, '\\$&')
    .replace(/[<\p{C}\p{Zl}\p{Zp}]/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
  return `'${escaped}'`;
}

const isIdentifier = (name: string) => /^[A-Za-z_$][\w$]*$/.test(name);
const member = (name: string) => (isIdentifier(name) ? `.${name}` : `[${stringLiteral(name)}]`);

function key(name: string): string {
  if (name === '__proto__') return "['__proto__']"; // Any other spelling sets the object's prototype.
  return isIdentifier(name) ? name : stringLiteral(name);
}

function feed({ name, type, shape }: Port): string {
  const dims = shape.map((size) => (typeof size === 'string' ? `size${member(size)}` : size));
  const length = dims.filter((size) => size !== 1).join(' * ') || 1;
  const data = `new ${arrayOf[type as TensorType].name}(${length})`;
  return `  ${key(name)}: {\n    data: ${data},\n    dims: [${dims.join(', ')}],\n  },`;
}

export function usageLines(folder: string, { inputs, outputs }: Summary): string {
  const open = new Set(inputs.flatMap(({ shape }) => shape).filter((size) => typeof size === 'string'));
  const sizes = Array.from(open, (name) => `${key(name)}: 1`).join(', ');
  return [
    `import { load } from './${folder}/index.js';`,
    '',
    'const model = await load();',
    ...(sizes ? [`const size = { ${sizes} }; // Your data's sizes.`] : []),
    'const outputs = await model.run({',
    ...inputs.map(feed),
    '});',
    ...outputs.map(({ name }) => `console.log(outputs${member(name)}.data);`),
    'await model.release();',
    '',
  ].join('\n');
}

export async function commandLine(model: string, folder: string, options: ConvertOptions): Promise<string> {
  const [path, ...flags] = (await requestFor(model, options, String)).arguments;
  return ['npx', 'netkiln', path, '-o', folder, ...flags].map(shellWord).join(' ');
}
