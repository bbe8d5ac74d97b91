// The page is built from nodes and never from HTML text, so a model's names stay text.

export type Content = Node | string;

export const element = <Type extends HTMLElement = HTMLElement>(id: string): Type =>
  document.getElementById(id) as Type;

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: Content[]
): HTMLElementTagNameMap[Tag] {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

export const code = (text: string) => create('code', {}, text);
export const hint = (...content: Content[]) => create('span', { className: 'hint' }, ...content);
export const button = (label: string, onclick: () => void, className = '') =>
  create('button', { type: 'button', className, onclick }, label);

export type Verdict = 'good' | 'bad' | 'absent';
export const badge = (verdict: Verdict, text: string) => create('span', { className: `badge ${verdict}` }, text);

/** The first cell of each row is its heading. */
export function table(caption: string, headings: string[], rows: Content[][]): HTMLTableElement {
  const row = ([first, ...rest]: Content[]) =>
    create('tr', {}, create('th', { scope: 'row' }, first), ...rest.map((cell) => create('td', {}, cell)));
  return create(
    'table',
    {},
    create('caption', {}, caption),
    create('thead', {}, create('tr', {}, ...headings.map((text) => create('th', { scope: 'col' }, text)))),
    create('tbody', {}, ...rows.map(row)),
  );
}

/** Fills an alert with what went wrong, the converter's own words for it, and the ways forward. */
export function showProblem(place: HTMLElement, title: string, message: string, ...actions: HTMLElement[]): void {
  const parts: Node[] = [create('strong', {}, title), create('p', { className: 'message' }, message)];
  if (actions.length > 0) parts.push(create('p', { className: 'buttons' }, ...actions));
  place.replaceChildren(create('div', { className: 'problem' }, ...parts));
  place.scrollIntoView({ block: 'nearest' });
}
