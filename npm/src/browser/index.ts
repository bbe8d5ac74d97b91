// `netkiln` in a browser. Each call has a worker of its own, so it can be ended at once and leaves no memory behind.

import type { ModelSource, Progress } from '../../types/index.d.ts';
import { apiOf, ConversionError, type Watchers } from '../api.ts';
import type { Outcome, Request } from '../core.ts';
import { requestFor } from '../request.ts';

export { ConversionError };

export type Report = { progress: Progress } | { outcome: Outcome };

async function download(url: string | URL, signal?: AbortSignal): Promise<File> {
  const response = await fetch(url, { signal });
  if (!response.ok) throw new ConversionError(`cannot read ${url}: HTTP status ${response.status}`, 1);
  const isNamed = response.url.startsWith('http');
  return new File([await response.blob()], isNamed ? decodeURIComponent(new URL(response.url).pathname) : '');
}

async function supervise(request: Request, { signal, onProgress }: Watchers): Promise<Outcome> {
  signal?.throwIfAborted();
  const worker = new Worker(new URL('./browser-worker.js', import.meta.url), { type: 'module' });
  const listening = new AbortController();
  try {
    return await new Promise((done, fail) => {
      signal?.addEventListener('abort', () => fail(signal.reason), { signal: listening.signal });
      worker.onerror = (event) => {
        event.preventDefault();
        fail(new ConversionError(`the converter could not start: ${event.message ?? 'its script did not load'}`, 1));
      };
      worker.onmessage = ({ data: report }: MessageEvent<Report>) => {
        try {
          if ('outcome' in report) done(report.outcome);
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
  const bytes = typeof model === 'string' || model instanceof URL ? await download(model, options.signal) : model;
  return supervise(await requestFor(bytes, options, String), options);
});
