// The other end of session.js's host 'deno'.

import process from 'node:process';
import { createInterface } from 'node:readline';
import { fromArrays, withArrays } from './arrays-in-json.js';

let model;
const services = {
  async load(url, options) {
    model = await (await import(url)).load(options);
    return { backend: model.backend, threads: model.threads, notes: model.notes };
  },
  run: (feeds) => model.run(feeds),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [name, ...values] = JSON.parse(line, fromArrays);
  const answer = await services[name](...values).then(
    (value) => ({ value }),
    ({ message, code }) => ({ error: { message, code } }),
  );
  console.log(JSON.stringify(answer, withArrays));
}
