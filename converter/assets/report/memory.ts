// The memory plan: a box for each tensor, with its lifetime across and its place upward.

import { byId, colourOf, svg } from './drawing.ts';
import { bytesText, largest, type Plan, shapeText } from './plan.ts';

/** Round numbers from 0 up to `limit`, at most six of them. */
function ticks(limit: number): number[] {
  const unit = 10 ** Math.floor(Math.log10(Math.max(1, limit / 5)));
  const stride = unit * ([1, 2, 5].find((factor) => limit / (unit * factor) < 6) ?? 10);
  return Array.from({ length: Math.floor(limit / stride) + 1 }, (_, k) => k * stride);
}

export const ZOOMED_STEPS = 60;

export function drawMemory(plan: Plan, chosen: number, zoomed: boolean): void {
  const [width, height, left, right, top, bottom] = [560, 360, 72, 16, 16, 40];
  const boxes = [...plan.tensors.entries()].filter(([, tensor]) => !tensor.weight && tensor.bytes > 0);
  const base = boxes.reduce((lowest, [, { offset }]) => Math.min(lowest, offset), Infinity);
  const span = largest(boxes.map(([, { offset, bytes }]) => offset + bytes - base));
  const firstToRun = plan.steps.findIndex((step) => !step.atLoad);
  const visible = Math.min(plan.steps.length - firstToRun, zoomed ? ZOOMED_STEPS : Infinity);
  const start = Math.max(0, firstToRun, Math.min(chosen - ZOOMED_STEPS / 2, plan.steps.length - visible));
  const end = start + visible;
  const x = (step: number) =>
    left + ((Math.max(start, Math.min(end, step)) - start) / (end - start)) * (width - left - right);
  const y = (offset: number) => height - bottom - (offset / span) * (height - top - bottom);
  const writers = new Map(plan.steps.flatMap((step, id) => step.outputs.map((tensor) => [tensor, id])));

  const picture = svg('svg', { viewBox: `0 0 ${width} ${height}` });
  const label = ([x, y]: [number, number], anchor: string, text: string) =>
    picture.append(svg('text', { class: 'quiet', x, y, 'text-anchor': anchor }, text));
  for (const offset of ticks(span)) {
    picture.append(svg('line', { x1: left, x2: width - right, y1: y(offset), y2: y(offset) }));
    label([left - 8, y(offset) + 4], 'end', bytesText(offset));
  }
  for (const step of ticks(end - start - 1)) label([x(start + step + 0.5), y(0) + 17], 'middle', `${start + step}`);
  label([(left + width - right) / 2, height - 7], 'middle', 'step');
  for (const [id, tensor] of boxes) {
    if (tensor.last < start || Math.min(tensor.first, plan.steps.length - 1) >= end) continue;
    const [from, upper] = [x(Math.min(tensor.first, end - 1)), y(tensor.offset - base + tensor.bytes)];
    const box = {
      x: from,
      y: upper,
      width: Math.max(0.8, x(tensor.last + 1) - from - 0.5),
      height: Math.max(0.8, y(tensor.offset - base) - upper - 0.5),
      fill: colourOf(plan.steps[writers.get(id) ?? -1]),
      'data-step': writers.get(id),
    };
    const tip = `${shapeText(tensor)}: ${bytesText(tensor.bytes)}, steps ${tensor.first} to ${tensor.last}`;
    picture.append(svg('rect', box, svg('title', {}, tip)));
  }
  picture.append(svg('path', { class: 'cursor', d: `M${x(chosen + 0.5)} ${top - 6}V${y(0) + 4}` }));
  byId('memory').replaceChildren(picture);
}
