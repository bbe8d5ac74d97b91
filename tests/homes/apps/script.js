import { load } from './model/index.js';
import { exercise } from './sample.js';

const results = [await exercise(load()), await exercise(load({ threads: 2 }))];
// One that is never released must not keep the process alive.
await load({ threads: 2 });
console.log(JSON.stringify(results));
