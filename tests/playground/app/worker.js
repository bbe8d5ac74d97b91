import { calls } from './calls.js';

self.onmessage = ({ data: { name, args } }) => calls[name](...args).then((result) => postMessage(result), reportError);
