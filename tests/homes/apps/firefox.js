import { load } from './model/index.js';
import { exercise } from './sample.js';

const results = [];
for (const options of [{}, { relaxedSimd: false }, { threads: 2 }]) {
  results.push(await exercise(load(options)).catch(String));
}
await fetch('/report', { method: 'POST', body: JSON.stringify(results) });
