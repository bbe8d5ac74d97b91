import { element, showScores } from '../shared/dom.ts';
import { startEngine, timed } from '../shared/engine.ts';
import { imageToTensor, topK } from './model/image.js';
import { load } from './model/index.js';

type Point = { x: number; y: number };

const pad = element<HTMLCanvasElement>('pad');
const small = element<HTMLCanvasElement>('small');
let strokes: Point[][] = [];

function paint(canvas: HTMLCanvasElement, colour: string, lineWidth: number, place = (point: Point) => point): void {
  const context = canvas.getContext('2d') as CanvasRenderingContext2D;
  context.reset();
  Object.assign(context, { strokeStyle: colour, lineWidth, lineCap: 'round', lineJoin: 'round' });
  for (const points of strokes.map((stroke) => stroke.map(place))) {
    context.moveTo(points[0].x, points[0].y);
    for (const { x, y } of points) context.lineTo(x, y);
  }
  context.stroke();
}

/** As in the training data: white on black, and 20 pixels across in the middle of 28, whatever size it was drawn at. */
function paintSmall(): void {
  const [horizontal, vertical] = (['x', 'y'] as const).map((axis) => {
    const values = strokes.flat().map((point) => point[axis]);
    const [low, high] = [Math.min(...values), Math.max(...values)];
    return { middle: (low + high) / 2, size: high - low };
  });
  const lineWidth = 2.4;
  const scale = (20 - lineWidth) / Math.max(horizontal.size, vertical.size, 1);
  paint(small, 'white', lineWidth, ({ x, y }) => ({
    x: 14 + scale * (x - horizontal.middle),
    y: 14 + scale * (y - vertical.middle),
  }));
}

function show(scores: ArrayLike<number>, answer: string): void {
  showScores(Array.from(scores, (value, digit) => ({ label: String(digit), value })));
  element('answer').textContent = answer;
}

const showNothing = (): void => show(new Float32Array(10), '?');

const classify = startEngine(
  load,
  async (model) => {
    if (strokes.length === 0) return showNothing();
    const image = imageToTensor(small, { channels: 'gray' });
    const { scores } = await timed(() => model.run({ image }));
    show(scores.data, String(topK(scores, 1)[0].index));
  },
  showNothing,
);

function redraw(): void {
  paint(pad, getComputedStyle(pad).color, 32);
  paintSmall();
  classify();
}

function extendStroke({ offsetX, offsetY }: PointerEvent): void {
  const scale = pad.width / pad.clientWidth;
  strokes.at(-1)?.push({ x: scale * offsetX, y: scale * offsetY });
  redraw();
}

pad.onpointerdown = (event) => {
  if (!event.isPrimary || event.button !== 0) return;
  pad.setPointerCapture(event.pointerId);
  strokes.push([]);
  extendStroke(event);
};
pad.onpointermove = (event) => {
  if (event.isPrimary && pad.hasPointerCapture(event.pointerId)) extendStroke(event);
};
element('clear').onclick = () => {
  strokes = [];
  redraw();
};
matchMedia('(prefers-color-scheme: dark)').onchange = redraw;
