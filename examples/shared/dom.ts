/** The page's element with this id. */
export function element<Type extends HTMLElement = HTMLElement>(id: string): Type {
  return document.getElementById(id) as Type;
}

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]>,
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const created = Object.assign(document.createElement(tag), properties);
  created.append(...children);
  return created;
}

export type Progress = { loaded: number; total: number };

export function showStatus(text: string, className = ''): void {
  Object.assign(element('status'), { textContent: text, className });
}

export interface Score {
  readonly label: string;
  /** From 0 to 1. */
  readonly value: number;
}

const percent = (value: number): string => `${(100 * value).toFixed(1)}%`;

/** Fills the list `#scores` with a bar for each score, and marks the best. */
export function showScores(scores: readonly Score[], format = percent): void {
  const best = Math.max(...scores.map(({ value }) => value));
  const items = scores.map(({ label, value }) => {
    const bar = create('span', { className: 'bar' });
    bar.style.setProperty('--value', String(Math.max(0, value)));
    return create(
      'li',
      { className: value === best && value > 0 ? 'best' : '' },
      create('span', { className: 'label' }, label),
      bar,
      create('span', { className: 'value' }, format(value)),
    );
  });
  element('scores').replaceChildren(...items);
}
