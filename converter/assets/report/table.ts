// The table of steps, which can be sorted and filtered.

import { byId, html } from './drawing.ts';
import {
  bytesText,
  bytesTouched,
  countText,
  operationsPerRun,
  type Plan,
  type Step,
  shapesText,
  total,
} from './plan.ts';

interface Column {
  title: string;
  /** What it sorts by. */
  value(step: Step, id: number): string | number;
  /** Only for numbers. */
  text?(value: number): string;
}

export function drawTable(plan: Plan): void {
  const operations = total(plan.steps.map(operationsPerRun)) || 1;
  const columns: Column[] = [
    { title: 'Step', value: (_, id) => id, text: String },
    { title: 'Kernel', value: (step) => step.kernel + (step.atLoad ? ' (at load)' : '') },
    { title: 'Nodes', value: (step) => step.nodes.join(', ') },
    { title: 'Reads', value: (step) => shapesText(plan, step.inputs) },
    { title: 'Writes', value: (step) => shapesText(plan, step.outputs) },
    { title: 'Operations', value: (step) => step.operations, text: countText },
    {
      title: 'Share',
      value: (step) => operationsPerRun(step) / operations,
      text: (share) => `${(100 * share).toFixed(1)}%`,
    },
    { title: 'Bytes', value: (step) => bytesTouched(plan, step), text: bytesText },
  ];
  const rows = plan.steps.map((step, id) => {
    const values = columns.map(({ value }) => value(step, id));
    const cells = columns.map(({ text }, k) =>
      html('td', { class: text && 'number', title: values[k] }, text?.(Number(values[k])) ?? String(values[k])),
    );
    return { values, element: html('tr', { 'data-step': id }, ...cells) };
  });
  const body = html('tbody');
  const fill = () => {
    for (const { element } of rows) body.append(element);
  };
  const headers = columns.map(({ title, text }, k) => {
    const header = html('th', { class: text && 'number' }, html('button', { type: 'button' }, title));
    header.addEventListener('click', () => {
      const before = header.getAttribute('aria-sort');
      const descending = before ? before === 'ascending' : Boolean(text) && k > 0;
      for (const other of headers) other.removeAttribute('aria-sort');
      header.setAttribute('aria-sort', descending ? 'descending' : 'ascending');
      rows.sort(
        (a, b) => (Number(a.values[k] > b.values[k]) - Number(a.values[k] < b.values[k])) * (descending ? -1 : 1),
      );
      fill();
    });
    return header;
  });
  headers[0].setAttribute('aria-sort', 'ascending');
  fill();
  byId('kernels').replaceChildren(html('table', {}, html('thead', {}, html('tr', {}, ...headers)), body));

  const filter = byId<HTMLInputElement>('filter');
  filter.value = '';
  filter.oninput = () => {
    for (const { values, element } of rows) {
      element.toggleAttribute(
        'hidden',
        !`${values[1]} ${values[2]}`.toLowerCase().includes(filter.value.toLowerCase()),
      );
    }
  };
}
