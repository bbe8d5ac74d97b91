// seeds.js CORPUS [CASES]: gives the fuzzers small valid files to start from. They come from tests/cases, and from any
// case folders below CASES. Each fuzzer also gets a dictionary, CORPUS/READER.dict, of words to insert.

import { copyFileSync, globSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { graphText, ROOT } from '../support/convert.js';
import { completeCase } from '../support/describe-cases.js';
import { npyFile } from '../support/npy.js';
import { TFLITE_SAMPLES, writeTflite } from '../support/tflite.js';

const LARGEST_SEED = 16384;
const [corpus, cases] = process.argv.slice(2);
for (const reader of ['onnx', 'tflite', 'json', 'npy']) mkdirSync(join(corpus, reader), { recursive: true });

let count = 0;
const pathFor = (reader) => join(corpus, reader, `seed-${count++}`);

// The operators from their table, and the keys, attributes, modes and types from the seeds.
const table = readFileSync(join(ROOT, 'docs/operators.md'), 'utf8');
const words = new Set(table.match(/(?<=^\| )[\w.]+(?= \|)/gm));

for (const file of globSync('tests/cases/*.js', { cwd: ROOT })) {
  for (const item of (await import(pathToFileURL(join(ROOT, file)))).default) {
    const text = graphText(completeCase(item).graph);
    if (text.length <= LARGEST_SEED) writeFileSync(pathFor('json'), text);
    for (const word of text.match(/(?<=")[a-z_]{3,40}\d*(?=")/gi)) words.add(word);
  }
}

writeFileSync(pathFor('npy'), npyFile('<i2', [2, 2], Buffer.from('12345678'), { columnMajor: true }));

copyFileSync(join(ROOT, 'examples/digits/digits.onnx'), pathFor('onnx'));
for (const model of Object.values(TFLITE_SAMPLES)) copyFileSync(writeTflite(model), pathFor('tflite'));
for (const file of cases ? globSync('**/model.{onnx,tflite,json}', { cwd: cases }) : []) {
  const path = join(cases, file);
  if (statSync(path).size <= LARGEST_SEED) copyFileSync(path, pathFor(extname(file).slice(1)));
}

const numbers = ['-1', '0', '65536', '2147483647', '4294967296', '9223372036854775807', '-9223372036854775808', '1e38'];
const DICTIONARIES = {
  onnx: [...words],
  tflite: ['TFL3', 'serving_default', 'Convolution2DTransposeBias'],
  json: [...words, ...numbers, 'null', '[]', '{}', '"",', '"n",', '1,', '/*', '*/', '//'],
  npy: [...numbers, 'True', 'False', '>f8', '<f2', '|b1', '<u8', '()', '(0,)', '1, '],
};
for (const [reader, entries] of Object.entries(DICTIONARIES)) {
  writeFileSync(join(corpus, `${reader}.dict`), entries.map((entry) => `${JSON.stringify(entry)}\n`).join(''));
}
