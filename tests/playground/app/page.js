import { calls } from './calls.js';

globalThis.callFrom = {
  page: (name, args) => calls[name](...args),
  worker(name, args) {
    const worker = new Worker(new URL('./worker.js', import.meta.url), { type: 'module' });
    worker.postMessage({ name, args });
    return new Promise((done, fail) => {
      worker.onmessage = ({ data }) => done(data);
      worker.onerror = ({ message }) => fail(new Error(message));
    }).finally(() => worker.terminate());
  },
};
