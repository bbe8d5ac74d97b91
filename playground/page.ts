// The playground's entry: takes a model, keeps its description true to the options, and starts conversions.

import { type Inspection, inspect } from 'netkiln';
import { messageOf } from '../runtime-js/src/errors.ts';
import { discard, startConversion } from './conversion.ts';
import { describe } from './description.ts';
import { button, create, element, hint, showProblem } from './dom.ts';
import {
  chosenFiles,
  droppedFiles,
  type GivenFile,
  type Model,
  missingFile,
  modelsAmong,
  placed,
  sampleFile,
  withItsData,
} from './files.ts';
import { bindings, chosenOptions, offerBackends, offerBindings, setUpOptions } from './options.ts';
import { bytesText } from './words.ts';

const form = element<HTMLFormElement>('options');
const which = element<HTMLSelectElement>('which');

/** All that the user gave, and those of them that are models. */
let files: GivenFile[] = [];
let candidates: GivenFile[] = [];
let model: Model | undefined;
/** The data file that the model last asked for, until the model can be read. */
let missing: string | undefined;
const chosen = () => candidates[which.selectedIndex];

/** The latest reading of a model. A newer one ends it. */
let reading = new AbortController();
/** The sizes and values that the description is for, in JSON. */
let described = { bindings: '{}', done: Promise.resolve() };

function startReading(): AbortSignal {
  reading.abort();
  reading = new AbortController();
  return reading.signal;
}

function showInspection(inspection: Inspection): void {
  element('description').replaceChildren(...describe(inspection));
  offerBackends(inspection);
}

function showUnreadable(error: unknown): void {
  const problem = element('model-problem');
  const path = missingFile(error);
  missing = path ?? missing;
  element('model-status').replaceChildren();
  const actions = missing ? [button('Add data files', () => element('more-files').click(), 'primary')] : [];
  if (path) {
    const advice = `${chosen().data.name} keeps data in that file. Add it, or drop it on this page.`;
    showProblem(problem, `${path} is missing`, advice, ...actions);
  } else {
    showProblem(problem, "That model can't be read", messageOf(error), ...actions);
  }
}

/** Forgets the model, and reads the one that is chosen once `prepare` has updated the files. */
async function replaceModel(prepare?: (signal: AbortSignal) => Promise<void>): Promise<void> {
  const signal = startReading();
  model = undefined;
  discard();
  form.hidden = true;
  for (const id of ['description', 'model-problem', 'options-problem']) element(id).replaceChildren();
  element('model-status').textContent = 'Reading the model…';
  try {
    await prepare?.(signal);
    const onProgress = ({ activity }: { activity: string }) => element('model-status').replaceChildren(`${activity}…`);
    const { file, externalData } = withItsData(chosen(), files);
    const inspection = await inspect(file, { externalData, signal, onProgress });
    signal.throwIfAborted();
    model = { file, externalData };
    missing = undefined;
    described = { bindings: '{}', done: Promise.resolve() };
    const facts = hint(`${bytesText(file.size)}, ${inspection.opset ? `opset ${inspection.opset}` : 'TFLite'}`);
    element('model-status').replaceChildren(create('strong', {}, file.name), ' ', facts);
    offerBindings(inspection.inputs);
    showInspection(inspection);
    form.hidden = false;
    document.body.classList.add('has-model');
  } catch (error) {
    if (!signal.aborted) showUnreadable(error);
  }
}

/** Files with no model among them are added to a model that misses some. */
const take = (arriving: Promise<GivenFile[]> | GivenFile[]) =>
  replaceModel(async (signal) => {
    const given = await arriving;
    const models = await modelsAmong(given);
    signal.throwIfAborted();
    if (models.length === 0 && missing) {
      files = [...files, ...placed(given, chosen(), missing)];
      return;
    }
    files = given;
    missing = undefined;
    // The converter can best say what is wrong with a single file.
    candidates = given.length === 1 ? given : models;
    which.replaceChildren(...candidates.map(({ path }) => create('option', {}, path)));
    element('several').hidden = candidates.length < 2;
    if (candidates.length === 0)
      throw new Error('There is no .onnx or .tflite file, and no JSON graph, among these files.');
  });

/** Fixed sizes and values change the outputs' shapes, and what the back ends lack. */
function describeAgain({ file, externalData }: Model): Promise<void> {
  const fixed = bindings();
  if (described.bindings === JSON.stringify(fixed)) return described.done;
  const signal = startReading();
  const done = inspect(file, { ...fixed, externalData, signal }).then(
    (inspection) => {
      const [reason] = inspection.lacks.wasm;
      // The converter starts its message with the flag that is at fault.
      if (reason?.startsWith('--')) showBadBinding(reason);
      else showInspection(inspection);
    },
    (error) => {
      if (!signal.aborted) showBadBinding(messageOf(error));
    },
  );
  described = { bindings: JSON.stringify(fixed), done };
  return done;
}

function showBadBinding(message: string): void {
  described.bindings = '';
  showProblem(element('options-problem'), "That size or value doesn't fit", message.replace(/\nRun convert-.*/, ''));
}

/** Counted, so that a press of Convert lapses if the form changes while the sizes are checked. */
let edits = 0;
form.addEventListener('input', () => {
  edits++;
  discard('The options have changed. Convert again to see their result.');
  element('options-problem').replaceChildren();
});
form.onchange = () => model && describeAgain(model);
form.onsubmit = async (event) => {
  event.preventDefault();
  const [submitted, editsBefore] = [model, edits];
  if (!submitted) return;
  const problem = element('options-problem');
  problem.replaceChildren();
  element('convert').textContent = 'Checking the sizes…';
  await describeAgain(submitted);
  element('convert').textContent = 'Convert';
  if (model !== submitted || edits !== editsBefore || problem.hasChildNodes()) return;
  if (chosenOptions().backend) startConversion(submitted);
  else showProblem(problem, 'No back end is chosen', 'Choose at least one that can run this model.');
};

which.onchange = () => {
  missing = undefined;
  replaceModel();
};
element('choose-files').onclick = () => element('files').click();
element('choose-folder').onclick = () => element('folder').click();
for (const input of document.querySelectorAll<HTMLInputElement>('input[type=file]')) {
  input.onchange = () => {
    const given = chosenFiles(input.files ?? []);
    input.value = ''; // Otherwise choosing the same file again would be no change.
    if (given.length > 0) take(given);
  };
}
for (const sample of document.querySelectorAll<HTMLElement>('[data-sample]')) {
  sample.onclick = () => take(sampleFile(sample.dataset.sample ?? ''));
}

// The whole page takes a drop, since a browser leaves a page to open a file that is dropped beside the target.
const carriesFiles = ({ dataTransfer }: DragEvent) => dataTransfer?.types.includes('Files');
document.ondragover = (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  element('drop').classList.add('ready');
};
document.ondragleave = () => element('drop').classList.remove('ready');
document.ondrop = (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  element('drop').classList.remove('ready');
  take(droppedFiles(event.dataTransfer as DataTransfer));
};

setUpOptions();
