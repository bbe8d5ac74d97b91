// Shows how each back end did on this device.

import type { BackendName, Summary, VerifiedRun } from 'netkiln';
import { EMULATORS } from '../runtime-js/src/gpu/emulators.ts';
import { badge, type Content, create, hint, table } from './dom.ts';
import { BACKEND_TITLES, errorText, timeText } from './words.ts';

/** The graphics driver's name for itself, if the browser tells. */
function graphicsName(): string | undefined {
  const gl = document.createElement('canvas').getContext('webgl2');
  const details = gl?.getExtension('WEBGL_debug_renderer_info');
  const name = details && gl?.getParameter(details.UNMASKED_RENDERER_WEBGL);
  gl?.getExtension('WEBGL_lose_context')?.loseContext();
  return name ?? undefined;
}

function row({ on, error, milliseconds, notes }: VerifiedRun, times: number[]): Content[] {
  const [backend, ...build] = on.split(', ');
  const title = create('span', {}, BACKEND_TITLES[backend as BackendName], ' ', hint(build.join(', ')));
  const reasons = notes.map(({ message }) => message).join('. ');
  if (error === null || milliseconds === null) {
    return notes[0]?.code === 'NOT_ISOLATED'
      ? [title, badge('absent', 'Untimed'), hint('Threads need headers that this site is served without.')]
      : [title, badge('absent', 'Not on this device'), hint(reasons)];
  }
  const bar = create('span', { className: 'bar' });
  bar.style.setProperty('--share', String(milliseconds / Math.max(...times)));
  const isFastest = times.length > 1 && milliseconds === Math.min(...times);
  const time = create('span', {}, timeText(milliseconds), ' ', hint(isFastest ? 'fastest' : ''));
  return [
    title,
    create('span', {}, badge('good', 'Verified'), ' ', hint(`error\u00a0${errorText(error)} ${reasons}`)),
    create('span', { className: isFastest ? 'time fastest' : 'time' }, time, bar),
  ];
}

export function verification({ verified }: Summary): HTMLElement[] {
  if (!verified) return [create('p', { className: 'notice' }, 'This result was not verified or timed.')];
  const { runs, costOfWeights } = verified;
  const times = runs.flatMap(({ milliseconds }) => milliseconds ?? []);
  const rows = runs.map((run) => row(run, times));
  const shown = table('On this device', ['Back end', 'Check', 'One run'], rows);
  shown.id = 'runs';

  const remarks = [
    "Errors are against netkiln's reference evaluator on made-up inputs, as a fraction of an output's largest value.",
    'Times are medians, with small sizes for any open dimensions.',
  ];
  if (costOfWeights !== undefined) remarks.push(`Rounding the weights moves results by ${errorText(costOfWeights)}.`);
  const graphics = runs.some(({ on, error }) => error !== null && !on.startsWith('wasm')) && graphicsName();
  if (graphics) {
    const isSoftware = EMULATORS.test(graphics);
    remarks.push(isSoftware ? 'This browser has only a software GPU, which is slow.' : `Graphics: ${graphics}.`);
  }
  return [shown, create('p', { className: 'hint' }, remarks.join(' '))];
}
