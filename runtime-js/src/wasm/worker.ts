// The entry of worker.js: one thread of the pool. It posts '' when it starts to serve and when it has stopped.

import { messageOf } from '../errors.ts';
import { builtin } from '../host.ts';
import { instantiate, type ThreadSetup } from './kernels.ts';

const port = (builtin('node:worker_threads')?.parentPort ?? globalThis) as unknown as MessagePort;

port.addEventListener('messageerror', () => port.postMessage('the module or its memory could not be shared'));
port.addEventListener('message', ({ data }: MessageEvent<ThreadSetup>) => {
  // A worker waits for no one.
  instantiate(data, () => {}).then(
    (kernels) => {
      port.postMessage('');
      kernels.serve();
      port.postMessage('');
    },
    (error) => port.postMessage(messageOf(error)),
  );
});
