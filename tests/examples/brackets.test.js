import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { ROOT, runProgram } from '../support/convert.js';

const EXPECTED = {
  '(a(b))': '112210  balanced',
  'f(g(x)': '011221  1 left open',
  '())(': '1000  stray ")" at character 3',
  [`${'('.repeat(12)}${')'.repeat(12)}`]: '123456789+++++9876543210  balanced',
  '': '  balanced',
};

test('the LSTM counts brackets', async () => {
  const script = join(ROOT, 'examples/brackets/check.ts');
  const { stdout, stderr } = await runProgram(process.execPath, [script, ...Object.keys(EXPECTED)]);
  const reports = Object.entries(EXPECTED).map(([text, report]) => `${text}\n${report}\n\n`);
  assert.equal(stdout, reports.join(''), stderr);
});
