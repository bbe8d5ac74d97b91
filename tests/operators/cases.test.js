// Runs tests/cases on every build.

import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join, parse } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { closeBrowser } from '../support/browser.js';
import { BUILDS } from '../support/configurations.js';
import { ROOT } from '../support/convert.js';
import { describeCases } from '../support/describe-cases.js';
import '../support/dirty-memory.js';

async function casesIn(path) {
  const { name, ext } = parse(path);
  const named = (item) => ({ ...item, name: `${name}: ${item.name}` });
  if (ext === '.json') return JSON.parse(readFileSync(path, 'utf8')).map(named);
  if (ext === '.js') return (await import(pathToFileURL(path))).default.map(named);
  return [];
}

after(closeBrowser);

const folder = join(ROOT, 'tests/cases');
const cases = await Promise.all(readdirSync(folder).map((file) => casesIn(join(folder, file))));
const count = describeCases(cases.flat(), BUILDS);

test('ONLY and BUILDS choose at least one case', () => assert.ok(count > 0, 'they choose none'));
