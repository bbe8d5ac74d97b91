import { load } from './model/index.js';
import { exercise } from './sample.js';

addEventListener('message', (event) => {
  const outcome = exercise(load({ threads: 2 })).catch(String);
  event.waitUntil(outcome.then((result) => event.source.postMessage(result)));
});
