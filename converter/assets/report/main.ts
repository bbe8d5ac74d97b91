// Draws the report from the JSON in the page, and keeps its views on the same step.

import { markChosen, onChoice, placeTabStops } from './choosing.ts';
import { costsOf, scopesOf, scopeText } from './costs.ts';
import { byId, html } from './drawing.ts';
import { drawGraph } from './graph.ts';
import { drawMemory, ZOOMED_STEPS } from './memory.ts';
import { bytesText, bytesTouched, countText, type Plan, type Report, type Step, shapesText, total } from './plan.ts';
import { drawTables } from './tables.ts';

const report: Report = JSON.parse(byId('data').textContent);
const zoom = byId<HTMLInputElement>('zoom');

const definitions = (entries: string[][]): Element[] =>
  entries.flatMap(([term, value]) => [html('dt', {}, term), html('dd', {}, value)]);

function drawDetail(plan: Plan, id: number): void {
  const step = plan.steps[id];
  const [weights, reads] = [true, false].map((kind) => step.inputs.filter((k) => plan.tensors[k].weight === kind));
  const facts = [
    ['Nodes', step.nodes.join(', ')],
    ['Runs in', scopesOf(plan, step).map(scopeText).join('; ')],
    ['Reads', shapesText(plan, reads)],
    ['Weights', shapesText(plan, weights)],
    ['Writes', shapesText(plan, step.outputs)],
    ['Cost', `${countText(step.operations)} operations on ${bytesText(bytesTouched(plan, step))}`],
  ];
  const list = html('dl', {}, ...definitions(facts.filter(([, value]) => value)));
  byId('detail').replaceChildren(html('h3', {}, `Step ${id}: ${step.kernel}`), list);
}

/** The step that was chosen last, on any back end. */
let chosen: Step | undefined;

/** Back ends cut the work differently, so this is the step with the most nodes in common, and then the dearest. */
function counterpart(running: Step[]): Step {
  if (chosen && running.includes(chosen)) return chosen;
  const shared = (step: Step): number => step.nodes.filter((node) => chosen?.nodes.includes(node)).length;
  const related = running.filter((step) => shared(step) > 0);
  return related.sort((a, b) => shared(b) - shared(a) || b.operations - a.operations)[0] ?? running[0];
}

function show(plan: Plan): void {
  for (const button of byId('backends').children) {
    button.setAttribute('aria-pressed', String(button.textContent === plan.name));
  }
  const running = plan.steps.filter((step) => !step.atLoad);
  const costs = costsOf(plan);
  const figures = [
    ['Steps', String(costs.launches.filter(Boolean).length)],
    ['Distinct kernels', String(plan.kernels)],
    ['Operations', countText(total(costs.operations))],
    ['Working memory', bytesText(plan.workingBytes)],
    ['Weights in memory', bytesText(plan.weightBytes)],
  ];
  byId('figures').replaceChildren(...figures.map((figure) => html('div', {}, ...definitions([figure]))));
  byId('reckoning').textContent = costs.remark;
  drawGraph(plan);
  drawTables(plan, costs, placeTabStops);
  zoom.checked = running.length > 3 * ZOOMED_STEPS;
  byId('zoom-label').hidden = running.length <= ZOOMED_STEPS;

  const showStep = (id: number) => {
    zoom.onchange = () => showStep(id);
    drawMemory(plan, id, zoom.checked);
    markChosen(id);
    drawDetail(plan, id);
  };
  onChoice((id) => {
    chosen = plan.steps[id];
    showStep(id);
  });
  for (const panel of ['memory', 'detail']) byId(panel).replaceChildren();
  if (running.length > 0) showStep(plan.steps.indexOf(counterpart(running)));
}

document.title = `${report.title} · netkiln report`;
byId('title').textContent = report.title;
for (const side of ['inputs', 'outputs'] as const) {
  for (const { name, type, shape } of report[side]) {
    byId(side).append(html('div', {}, name, html('span', { class: 'quiet' }, ` ${type} [${shape.join(', ')}]`)));
  }
}
const sizes = Object.entries(report.sizes).map(([name, size]) => `${name} = ${size}`);
if (sizes.length > 0)
  byId('sizes').textContent = `Sizes are dynamic. Shown for ${sizes.join(', ')}; --dim fixes others.`;
for (const plan of report.backends) {
  byId('backends')
    .appendChild(html('button', { type: 'button' }, plan.name))
    .addEventListener('click', () => show(plan));
}
show(report.backends[0]);
