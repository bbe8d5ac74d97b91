import { load } from './model/index.js';
import { exercise } from './sample.js';

exercise(load({ threads: 2 }))
  .catch(String)
  .then(postMessage);
