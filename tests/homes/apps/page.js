import { load } from './model/index.js';
import { exercise } from './sample.js';

const loads = JSON.parse(new URLSearchParams(location.search).get('loads'));
globalThis.result = Promise.all(loads.map((options) => exercise(load(options))));
