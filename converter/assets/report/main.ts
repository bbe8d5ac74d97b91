// Draws the report from the JSON in the page, and keeps its three views on the same step.

import { byId, html } from './drawing.ts';
import { drawGraph } from './graph.ts';
import { drawMemory, ZOOMED_STEPS } from './memory.ts';
import { bytesText, bytesTouched, countText, type Plan, type Report, shapesText, total } from './plan.ts';
import { drawTable } from './table.ts';

const report: Report = JSON.parse(byId('data').textContent);
const zoom = byId<HTMLInputElement>('zoom');

const definitions = (entries: string[][]): Element[] =>
  entries.flatMap(([term, value]) => [html('dt', {}, term), html('dd', {}, value)]);

function drawDetail(plan: Plan, id: number): void {
  const step = plan.steps[id];
  const [weights, reads] = [true, false].map((kind) => step.inputs.filter((k) => plan.tensors[k].weight === kind));
  const facts = [
    ['Nodes', step.nodes.join(', ')],
    ['Reads', shapesText(plan, reads)],
    ['Weights', shapesText(plan, weights)],
    ['Writes', shapesText(plan, step.outputs)],
    ['Cost', `${countText(step.operations)} operations on ${bytesText(bytesTouched(plan, step))}`],
  ];
  const list = html('dl', {}, ...definitions(facts.filter(([, value]) => value)));
  byId('detail').replaceChildren(html('h3', {}, `Step ${id}: ${step.kernel}`), list);
}

function show(plan: Plan): void {
  for (const button of byId('backends').children) {
    button.setAttribute('aria-pressed', String(button.textContent === plan.name));
  }
  const running = plan.steps.filter((step) => !step.atLoad);
  const figures = [
    ['Steps', String(running.length)],
    ['Distinct kernels', String(plan.kernels)],
    ['Operations', countText(total(running.map((step) => step.operations)))],
    ['Working memory', bytesText(plan.workingBytes)],
    ['Weights in memory', bytesText(plan.weightBytes)],
  ];
  byId('figures').replaceChildren(...figures.map((figure) => html('div', {}, ...definitions([figure]))));
  drawGraph(plan);
  drawTable(plan);
  zoom.checked = running.length > 3 * ZOOMED_STEPS;
  byId('zoom-label').hidden = running.length <= ZOOMED_STEPS;

  const choose = (id: number) => {
    zoom.onchange = () => choose(id);
    drawMemory(plan, id, zoom.checked);
    for (const element of document.querySelectorAll('.chosen')) element.classList.remove('chosen');
    for (const element of document.querySelectorAll(`[data-step="${id}"]`)) element.classList.add('chosen');
    drawDetail(plan, id);
  };
  document.body.onclick = ({ target }) => {
    const source = (target as Element).closest('[data-step]');
    if (!source) return;
    choose(Number(source.getAttribute('data-step')));
    if (!source.closest('#graph')) byId('graph').querySelector('.chosen')?.scrollIntoView({ block: 'nearest' });
  };
  for (const panel of ['memory', 'detail']) byId(panel).replaceChildren();
  if (running.length > 0) choose(plan.steps.indexOf(running[0]));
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
