// The fused graph: a row for each step, and a line for each tensor.

import { scopesOf, scopeText } from './costs.ts';
import { byId, colourOf, svg } from './drawing.ts';
import { largest, type Plan, shapesText } from './plan.ts';

/** A step or, if it has no id, a tensor that no step makes. */
interface Row {
  id?: number;
  reads: number[];
  writes: number[];
}

/** Each step that runs, after those of its inputs that no step makes. */
function graphRows(plan: Plan): Row[] {
  const rows: Row[] = [];
  const made = new Set<number>();
  plan.steps.forEach((step, id) => {
    if (step.atLoad) return;
    const reads = [...new Set(step.inputs)].filter((tensor) => !plan.tensors[tensor].weight);
    for (const tensor of reads) if (!made.has(tensor)) rows.push({ reads: [], writes: [tensor] });
    rows.push({ id, reads, writes: step.outputs });
    for (const tensor of [...reads, ...step.outputs]) made.add(tensor);
  });
  return rows;
}

/** Gives each row the first lane that no line passes through, and lists the lines as pairs of rows. */
function layOut(rows: Row[]): { lanes: number[]; lines: number[][] } {
  const writers = new Map<number, number[]>();
  const lastReader = rows.map((_, row) => row);
  const lines = rows.flatMap(({ reads, writes }, to) => {
    const sources = reads.flatMap((tensor) => writers.get(tensor) ?? []);
    for (const from of sources) lastReader[from] = to;
    for (const tensor of writes) writers.set(tensor, [...(writers.get(tensor) ?? []), to]);
    return sources.map((from) => [from, to]);
  });
  const busyUntil: number[] = [];
  const lanes = rows.map((_, row) => {
    const free = busyUntil.findIndex((until) => until <= row);
    const lane = free < 0 ? busyUntil.length : free;
    // A lane that ends here stays empty for a row, so that the next dot doesn't look connected.
    busyUntil[lane] = Math.max(lastReader[row], row + 1);
    return lane;
  });
  return { lanes, lines };
}

export function drawGraph(plan: Plan): void {
  const rows = graphRows(plan);
  const { lanes, lines } = layOut(rows);
  const [pitch, barWidth, letterWidth] = [28, 56, 7.3];
  const laneWidth = Math.max(5, Math.min(16, 180 / largest(lanes)));
  const x = (row: number) => 20 + lanes[row] * laneWidth;
  const y = (row: number) => 6 + (row + 0.5) * pitch;
  const stepOf = (row: number) => plan.steps[rows[row].id ?? -1];
  const barLeft = 40 + largest(lanes) * laneWidth;
  const textLeft = barLeft + barWidth + 10;
  const most = largest(plan.steps.map((step) => (step.atLoad ? 0 : step.operations)));

  const picture = svg('svg', { width: '100%', height: rows.length * pitch + 12 });
  for (const [from, to] of lines) {
    const bend = y(to) - pitch / 2;
    const d = `M${x(from)} ${y(from)}V${y(to) - pitch}C${x(from)} ${bend} ${x(to)} ${bend} ${x(to)} ${y(to)}`;
    picture.append(svg('path', { d, stroke: colourOf(stepOf(from)) }));
  }
  const letters = rows.map(({ id, writes }, row) => {
    const step = stepOf(row);
    const colour = colourOf(step);
    const [name, shapes] = [step?.kernel ?? plan.tensors[writes[0]].source, shapesText(plan, writes)];
    const operators = [...new Set(step?.nodes.map((node) => node.split(' ')[0]))].join(' + ');
    const scopes = step ? scopesOf(plan, step) : [];
    const place = scopes.slice(-1).map(scopeText).join();
    const indent = 2 * scopes.length;
    const labels = Object.entries({ quiet: shapes, fused: operators, scope: place }).map(([kind, label]) =>
      svg('tspan', { class: kind, dx: 10 }, label),
    );
    const width = step ? Math.max(1, (barWidth * step.operations) / most) : 0;
    picture.append(
      svg(
        'g',
        { 'data-step': id },
        svg('rect', { class: 'band', y: y(row) - pitch / 2, width: '100%', height: pitch }),
        svg('circle', { cx: x(row), cy: y(row), r: 4.5, stroke: colour, fill: step ? colour : 'var(--panel)' }),
        svg('rect', { x: barLeft + barWidth - width, y: y(row) - 4, width, height: 8, rx: 2, fill: colour }),
        svg('text', { x: textLeft + indent * letterWidth, y: y(row) + 4 }, name, ...labels),
      ),
    );
    return indent + name.length + shapes.length + operators.length + place.length;
  });
  picture.setAttribute('style', `min-width: ${textLeft + 30 + largest(letters) * letterWidth}px`);
  byId('graph').replaceChildren(picture);
}
