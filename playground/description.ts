// Shows what inspect() found.

import type { BackendName, DeclaredPort, Inspection } from 'netkiln';
import { badge, code, create, hint, table } from './dom.ts';
import { BACKEND_TITLES } from './words.ts';

function portTable(caption: string, ports: DeclaredPort[]): HTMLElement {
  const rows = ports.map(({ name, type, shape }) => [
    code(name),
    type ?? 'unknown',
    shape ? code(`[${shape.join(', ')}]`) : 'unknown',
  ]);
  const shown = table(caption, ['Name', 'Type', 'Shape'], rows.length > 0 ? rows : [['none', '', '']]);
  shown.className = 'ports';
  return shown;
}

function operatorList({ operators }: Inspection): HTMLElement {
  const items = operators
    .toSorted((a, b) => Number(a.supported) - Number(b.supported))
    .map(({ name, count, supported }) =>
      create('li', { className: supported ? '' : 'bad' }, name, ' ', hint(supported ? `×${count}` : 'not supported')),
    );
  return create('ul', { className: 'chips' }, ...items);
}

function lackList({ lacks }: Inspection): HTMLElement {
  // Back ends that lack the same share a line.
  const groups = Map.groupBy(Object.keys(BACKEND_TITLES) as BackendName[], (name) => JSON.stringify(lacks[name]));
  const items = Array.from(groups.values(), (names) => {
    const reasons = lacks[names[0]];
    const badges = names.map((name) => badge(reasons.length > 0 ? 'bad' : 'good', BACKEND_TITLES[name]));
    const line = (words: string) => create('p', { className: 'buttons' }, words, ...badges);
    if (reasons.length === 0) return create('li', {}, line('Runs on'));
    const list = create('ul', { className: 'message' }, ...reasons.map((reason) => create('li', {}, reason)));
    return create('li', {}, line("Can't run on"), list);
  });
  return create('ul', { id: 'lacks' }, ...items);
}

export const describe = (inspection: Inspection): HTMLElement[] => [
  lackList(inspection),
  portTable('Inputs', inspection.inputs),
  portTable('Outputs', inspection.outputs),
  create('div', {}, create('h3', {}, 'Operators'), operatorList(inspection)),
];
