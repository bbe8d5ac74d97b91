// `netkiln` in a browser. Each call has a worker of its own, so it can be ended at once and leaves no memory behind.

import type { ModelSource, Progress } from '../../types/index.d.ts';
import { apiOf, ConversionError, type Watchers } from '../api.ts';
import type { Outcome, Request } from '../core.ts';
import { requestFor } from '../request.ts';

export { ConversionError };

export type Report = { progress: Progress } | { outcome: Outcome } | { failure: string };

const BUNDLER_HINT = "It must come from the page's own origin. Up to Vite 7, list netkiln in optimizeDeps.exclude.";

const couldNotStart = (reason: string) => new ConversionError(`the converter could not start: ${reason}`, 1);

/** The file's name in a URL, for messages. A `data:` or `blob:` URL has none. */
function nameIn(url: string): string {
  if (!url.startsWith('http')) return '';
  const name = new URL(url).pathname.replace(/.*\//, '');
  // Unlike decodeURIComponent, this takes a stray % too.
  return new URLSearchParams(`name=${name.replace(/[+&]/g, encodeURIComponent)}`).get('name') ?? '';
}

async function download(url: string | URL, { signal, onProgress }: Watchers): Promise<File> {
  signal?.throwIfAborted();
  onProgress?.({ activity: 'Downloading the model' });
  try {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return new File([await response.blob()], nameIn(response.url));
  } catch (error) {
    signal?.throwIfAborted();
    throw new ConversionError(`cannot read ${url}: ${(error as Error).message}`, 1);
  }
}

async function supervise(request: Request, { signal, onProgress }: Watchers): Promise<Outcome> {
  signal?.throwIfAborted();
  // Bundlers look for exactly this expression.
  const worker = new Worker(new URL('./browser-worker.js', import.meta.url), { type: 'module' });
  const listening = new AbortController();
  try {
    return await new Promise((done, fail) => {
      signal?.addEventListener('abort', () => fail(signal.reason), { signal: listening.signal });
      worker.onerror = (event) => {
        event.preventDefault();
        fail(couldNotStart(event.message ?? `its worker did not load. ${BUNDLER_HINT}`));
      };
      worker.onmessage = ({ data: report }: MessageEvent<Report>) => {
        try {
          if ('outcome' in report) done(report.outcome);
          else if ('failure' in report) fail(couldNotStart(report.failure));
          else onProgress?.(report.progress);
        } catch (error) {
          fail(error);
        }
      };
      worker.postMessage(request);
    });
  } finally {
    listening.abort();
    worker.terminate();
  }
}

export const { convert, inspect } = apiOf(async (model: ModelSource, options) => {
  const bytes = typeof model === 'string' || model instanceof URL ? await download(model, options) : model;
  return supervise(await requestFor(bytes, options, String), options);
});
