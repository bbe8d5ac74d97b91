// What a user's code asks of the package. Each result can be posted from a worker.

import { ConversionError, convert, inspect } from 'netkiln';

const failure = (error) => ({ name: error.name, message: error.message, isRefusal: error instanceof ConversionError });

export const calls = {
  inspect: (model) => inspect(model).catch(failure),

  async convert(model, options) {
    const progress = [];
    const { files, summary } = await convert(model, { ...options, onProgress: (now) => progress.push(now) });
    return { summary, progress, files: Object.entries(files).map(([name, bytes]) => [name, Array.from(bytes)]) };
  },

  /** Aborts when `activity` starts, and then listens for a while. */
  async abort(model, activity) {
    const controller = new AbortController();
    const late = [];
    const onProgress = (now) => {
      if (controller.signal.aborted) late.push(now);
      else if (now.activity === activity) controller.abort();
    };
    const outcome = await convert(model, { signal: controller.signal, onProgress }).catch(failure);
    await new Promise((done) => setTimeout(done, 200));
    return { outcome: outcome.name, late };
  },
};
