// The strip at the foot of every page: it loads the model on the chosen back end, and shows how long a run takes.

import { create, element, type Progress, showStatus } from './dom.ts';

const BACKENDS = { wasm: 'WebAssembly', webgl: 'WebGL 2', webgpu: 'WebGPU' };
type Backend = keyof typeof BACKENDS;

type Load<Model> = (options: { backend?: Backend; onProgress: (progress: Progress) => void }) => Promise<Model>;

/** Browsers round their clocks, so a very short run is repeated for this many milliseconds. */
const SHORTEST_MEASUREMENT = 5;
/** A page may ask for a run with every frame, so a load that failed is not tried again for this many milliseconds. */
const PAUSE_AFTER_FAILURE = 1000;

/** Resolves to what `run` gives, and shows how long it takes. */
export async function timed<Result>(run: () => Promise<Result>): Promise<Result> {
  const start = performance.now();
  for (let runs = 1; ; ++runs) {
    const result = await run();
    const elapsed = performance.now() - start;
    if (elapsed < SHORTEST_MEASUREMENT) continue;
    const each = (elapsed / runs).toLocaleString('en', { maximumSignificantDigits: 2 });
    showStatus(`${each} ms per run`, 'time');
    return result;
  }
}

/**
 * Calls `update` whenever a model has loaded, and returns a function that asks for another call. Requests that come
 * while one is in progress are merged, so a slow back end falls no further behind than one run. After a
 * failure it calls `clear`, since what the page shows belongs to an earlier input.
 */
export function startEngine<Model extends { readonly backend: string; release(): Promise<void> }>(
  load: Load<Model>,
  update: (model: Model) => Promise<void>,
  clear: () => void,
): () => void {
  const panel = element('engine');
  /** Until the visitor chooses, the folder does. */
  let chosen: Backend | undefined;
  let model: Model | undefined;
  let wanted = false;
  let nextTry = 0;

  async function catchUp(): Promise<void> {
    if (!model || (chosen && model.backend !== chosen)) {
      if (performance.now() < nextTry) return;
      await model?.release();
      model = undefined;
      panel.dataset.backend = '';
      const onProgress = ({ loaded, total }: Progress) => showStatus(`Loading ${Math.round((100 * loaded) / total)}%`);
      const backend = chosen;
      model = await load({ backend, onProgress }).catch((error) => {
        if (backend === chosen) nextTry = performance.now() + PAUSE_AFTER_FAILURE;
        throw error;
      });
      panel.dataset.backend = model.backend;
      for (const radio of panel.querySelectorAll('input')) radio.checked = radio.value === (chosen ?? model.backend);
      showStatus('Ready');
    }
    await update(model);
  }

  async function refresh(): Promise<void> {
    wanted = true;
    if (panel.ariaBusy === 'true') return;
    panel.ariaBusy = 'true';
    while (wanted) {
      wanted = false;
      await catchUp().catch((error: Error) => {
        clear();
        showStatus(error.message, 'error');
      });
    }
    panel.ariaBusy = 'false';
  }

  const choices = Object.entries(BACKENDS).map(([backend, title]) => {
    const onchange = () => {
      chosen = backend as Backend;
      nextTry = 0;
      refresh();
    };
    const radio = create('input', { type: 'radio', name: 'backend', value: backend, autocomplete: 'off', onchange });
    return create('label', {}, radio, title);
  });
  panel.prepend(create('fieldset', { ariaLabel: 'Back end' }, ...choices), create('output', { id: 'status' }));
  refresh();
  return refresh;
}
