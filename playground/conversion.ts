// The third step: runs a conversion, and shows its progress and its end.

import { convert, type Progress } from 'netkiln';
import { messageOf } from '../runtime-js/src/errors.ts';
import { button, element, showProblem } from './dom.ts';
import type { Model } from './files.ts';
import { chosenOptions, focusOnInputs, turnOff } from './options.ts';
import { present } from './result.ts';
import { commandLine, folderName } from './usage.ts';
import { bytesText } from './words.ts';

/** The stages that verifying adds, and how long one may take before the page remarks on it. */
const VERIFYING = /^(Preparing the expected results|Verifying)/;
const PATIENCE_MS = 4000;

/** Lasts as long as a conversion or its result fits the model and the options. */
let current: AbortController | undefined;
let patience: number | undefined;

function setRunning(isRunning: boolean, status: string): void {
  clearTimeout(patience);
  element('running').hidden = !isRunning;
  element('slow').hidden = true;
  element('status').textContent = status;
}

function showProgress({ activity, loaded, total }: Progress): void {
  const bar = element<HTMLProgressElement>('bar');
  const isMeasured = loaded !== undefined && total !== undefined;
  if (isMeasured) bar.value = loaded / total;
  else bar.removeAttribute('value');
  element('measure').textContent = isMeasured ? `${bytesText(loaded)} of ${bytesText(total)}, uncompressed` : '';

  // A screen reader hears each stage once.
  if (element('status').textContent === `${activity}…`) return;
  setRunning(true, `${activity}…`);
  if (!VERIFYING.test(activity)) return;
  patience = window.setTimeout(() => {
    element('slow').hidden = false;
  }, PATIENCE_MS);
}

/** Ends any conversion and removes any result. `why` is shown if there was one. */
export function discard(why = ''): void {
  if (current || !why) setRunning(false, why);
  current?.abort();
  current = undefined;
  element('result').replaceChildren();
  element('problem').replaceChildren();
}

function showFailure(message: string, skipVerifying: () => void): void {
  const problem = element('problem');
  const skip = button('Convert without verifying', skipVerifying);
  if (message.startsWith('--verify found no inputs')) {
    // The second line is advice in the command line's terms.
    const cause = message.split('\n')[0].replace(/^.*?: /, '');
    const advice = `${cause}\nFix the size or the value that decides this, or convert without verifying.`;
    const fix = button('Fix an input', focusOnInputs);
    showProblem(problem, 'The model accepts none of the made-up inputs', advice, fix, skip);
  } else if (message.startsWith('verification failed')) {
    const advice = `${message.replace('\nNothing was written.', '')}\nYou can also leave that back end out.`;
    showProblem(problem, 'A back end failed verification on this device', advice, skip);
  } else {
    showProblem(problem, 'The conversion failed', message);
  }
  problem.focus();
}

export async function startConversion(model: Model): Promise<void> {
  discard();
  current = new AbortController();
  const { signal } = current;
  const options = { ...chosenOptions(), report: true };
  const skipVerifying = () => {
    turnOff('verify');
    startConversion(model);
  };
  element('skip').hidden = !options.verify;
  element('skip').onclick = skipVerifying;
  element('cancel').onclick = () => {
    discard('Cancelled.');
    element('convert').focus();
  };
  showProgress({ activity: 'Starting' });
  // Not the Cancel button, which a second press of Enter would reach.
  element('result-heading').focus({ preventScroll: true });
  element('result-card').scrollIntoView({ block: 'nearest' });

  try {
    const { file, externalData } = model;
    const folder = folderName(file.name);
    const command = await commandLine(file.name, folder, options);
    const conversion = await convert(file, { ...options, externalData, signal, onProgress: showProgress });
    signal.throwIfAborted();
    const isWatching = element('result-card').contains(document.activeElement);
    setRunning(false, `Converted ${file.name}.`);
    element('result').replaceChildren(...present(conversion, folder, command, signal));
    if (!isWatching) return;
    element('result-heading').focus({ preventScroll: true });
    element('result-card').scrollIntoView({ block: 'start' });
  } catch (error) {
    if (signal.aborted) return;
    setRunning(false, '');
    showFailure(messageOf(error), skipVerifying);
  }
}
