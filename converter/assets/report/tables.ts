// The table of steps, which can be filtered, and that of each kernel's totals.

import { type Costs, scopesOf, scopeText } from './costs.ts';
import { byId } from './drawing.ts';
import { bytesText, bytesTouched, countText, type Plan, shapesText, total } from './plan.ts';
import { type Column, createTable } from './table.ts';

interface Amounts {
  operations: number;
  share: number;
  bytes: number;
}

interface StepRow extends Amounts {
  id: number;
  kernel: string;
  nodes: string;
  reads: string;
  writes: string;
}

interface KernelRow extends Amounts {
  kernel: string;
  steps: number;
  launches: number;
}

const AMOUNTS: Column<Amounts>[] = [
  { title: 'Operations', value: (row) => row.operations, text: countText },
  { title: 'Share', value: (row) => row.share, text: (share) => `${(100 * share).toFixed(1)}%` },
  { title: 'Bytes', value: (row) => row.bytes, text: bytesText },
];

const fillSteps = createTable<StepRow>(
  byId('kernels'),
  [
    { title: 'Step', value: (row) => row.id, text: String },
    { title: 'Kernel', value: (row) => row.kernel },
    { title: 'Nodes', value: (row) => row.nodes },
    { title: 'Reads', value: (row) => row.reads },
    { title: 'Writes', value: (row) => row.writes },
    ...AMOUNTS,
  ],
  0,
);

const fillTotals = createTable<KernelRow>(
  byId('totals'),
  [
    { title: 'Kernel', value: (row) => row.kernel },
    { title: 'Steps', value: (row) => row.steps, text: String },
    { title: 'Launches', value: (row) => row.launches, text: countText },
    ...AMOUNTS,
  ],
  3,
);

/** `onFiltered` is called whenever rows have been hidden or shown. */
export function drawTables(plan: Plan, { launches, operations }: Costs, onFiltered: () => void): void {
  const all = total(operations) || 1;
  const rows = plan.steps.map((step, id): StepRow => {
    const place = step.atLoad ? ['at load'] : scopesOf(plan, step).map(scopeText);
    return {
      id,
      kernel: step.kernel + (place.length > 0 ? ` (${place.join('; ')})` : ''),
      nodes: step.nodes.join(', '),
      reads: shapesText(plan, step.inputs),
      writes: shapesText(plan, step.outputs),
      operations: step.operations,
      share: operations[id] / all,
      bytes: bytesTouched(plan, step),
    };
  });
  const elements = fillSteps(rows);
  for (const { id } of rows) elements[id].setAttribute('data-step', String(id));

  const totals = new Map<string, KernelRow>();
  plan.steps.forEach(({ kernel, atLoad }, id) => {
    if (atLoad) return;
    const sum = totals.get(kernel) ?? { kernel, steps: 0, launches: 0, operations: 0, share: 0, bytes: 0 };
    totals.set(kernel, sum);
    sum.steps++;
    sum.launches += launches[id];
    sum.operations += operations[id];
    sum.share += rows[id].share;
    sum.bytes += launches[id] * rows[id].bytes;
  });
  fillTotals([...totals.values()]);

  const filter = byId<HTMLInputElement>('filter');
  const applyFilter = (): void => {
    const wanted = filter.value.toLowerCase();
    for (const { id, kernel, nodes } of rows) {
      elements[id].toggleAttribute('hidden', !`${kernel} ${nodes}`.toLowerCase().includes(wanted));
    }
    onFiltered();
  };
  filter.oninput = applyFilter;
  applyFilter();
}
