// For the pages whose work takes a while: one task at a time, with download progress and a button that stops it.

import { element, type Progress, showStatus } from './dom.ts';

type Load<Model> = (options: {
  signal: AbortSignal;
  cache: boolean;
  onProgress(progress: Progress): void;
}) => Promise<Model>;

const stop = element<HTMLButtonElement>('stop');
const bar = element<HTMLProgressElement>('progress');

function setBusy(busy: boolean): void {
  element('engine').ariaBusy = `${busy}`;
  for (const control of document.querySelectorAll<HTMLButtonElement>('.starts')) control.disabled = busy;
  stop.disabled = !busy;
  bar.hidden = true;
}

/** The controls start out disabled, since a form without its handler would reload the page. */
export function enableControls(): void {
  setBusy(false);
  document.body.dataset.ready = '';
}

/** `work` resolves to the text that is shown at the end. */
export async function runTask(work: (signal: AbortSignal) => Promise<string>): Promise<void> {
  if (!stop.disabled) return;
  const controller = new AbortController();
  stop.onclick = () => controller.abort();
  setBusy(true);
  try {
    showStatus(await work(controller.signal), 'time');
  } catch (error) {
    if (controller.signal.aborted) showStatus('Stopped');
    else showStatus((error as Error).message, 'error');
  }
  setBusy(false);
}

/** Gives a function that loads the model when it is first needed. The browser keeps its files for the next visit. */
export function onDemand<Model>(title: string, load: Load<Model>): (signal: AbortSignal) => Promise<Model> {
  let model: Model | undefined;
  function onProgress({ loaded, total }: Progress): void {
    Object.assign(bar, { hidden: loaded === total, max: total, value: loaded });
    showStatus(`Loading ${title}: ${Math.round(loaded / 1e6)} of ${Math.round(total / 1e6)} MB`);
  }
  return async (signal) => {
    model ??= await load({ signal, cache: true, onProgress });
    return model;
  };
}

/** A batch of one sequence. */
export const row = (data: readonly number[]) => ({ data, dims: [1, data.length] });

export function positionOfLargest(values: Float32Array): number {
  let best = 0;
  for (let k = 1; k < values.length; k++) if (values[k] > values[best]) best = k;
  return best;
}
