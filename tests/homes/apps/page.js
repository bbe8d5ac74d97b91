import { load } from './model/index.js';
import { exercise } from './sample.js';

globalThis.result = exercise(load({ threads: Number(new URLSearchParams(location.search).get('threads') ?? 1) }));
