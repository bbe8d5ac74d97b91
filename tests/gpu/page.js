import { sampleFolder } from '../runtime/folders.js';
import { openHost } from '../runtime/hosts.js';
import { watchGpu } from './watch.js';

export const ALL = ['--backend', 'webgpu,webgl,wasm'];

/** In the page, `outcome(promise)` gives a rejection's code and message as text. */
export async function openWatched(t, folder) {
  const host = await openHost(t, 'chromium', folder ?? (await sampleFolder(ALL)));
  await host.evaluate(watchGpu);
  await host.evaluate(() => {
    globalThis.outcome = (promise) =>
      promise.then(
        () => 'resolved',
        ({ code, message }) => `${code}: ${message}`,
      );
  });
  return host;
}

export const liveObjects = (host) => host.evaluate(() => [...gpu.live].map((object) => object.constructor.name));
