// A table that can be sorted. It keeps its order when it is given other rows.

import { html } from './drawing.ts';

export interface Column<Row> {
  title: string;
  /** What it sorts by. */
  value(row: Row): string | number;
  /** Only for numbers. */
  text?(value: number): string;
}

/** Shows these rows in place of the earlier ones, and returns an element for each. */
export type TableFiller<Row> = (rows: Row[]) => Element[];

/** It starts sorted by the column at `sortedBy`. */
export function createTable<Row>(panel: Element, columns: Column<Row>[], sortedBy: number): TableFiller<Row> {
  const body = html('tbody');
  // Amounts are most telling from the largest down, but the first column numbers or names the rows.
  const startsDescending = (k: number): boolean => Boolean(columns[k].text) && k > 0;
  let descending = startsDescending(sortedBy);
  let lines: { values: (string | number)[]; element: Element }[] = [];

  function sort(): void {
    for (const header of headers) header.removeAttribute('aria-sort');
    headers[sortedBy].setAttribute('aria-sort', descending ? 'descending' : 'ascending');
    const sorted = [...lines].sort(({ values: a }, { values: b }) => {
      return (Number(a[sortedBy] > b[sortedBy]) - Number(a[sortedBy] < b[sortedBy])) * (descending ? -1 : 1);
    });
    body.replaceChildren();
    for (const { element } of sorted) body.append(element);
  }

  const headers = columns.map(({ title, text }, k) => {
    const header = html('th', { class: text && 'number' }, html('button', { type: 'button' }, title));
    header.addEventListener('click', () => {
      descending = k === sortedBy ? !descending : startsDescending(k);
      sortedBy = k;
      sort();
    });
    return header;
  });
  panel.replaceChildren(html('table', {}, html('thead', {}, html('tr', {}, ...headers)), body));

  return (rows) => {
    lines = rows.map((row) => {
      const values = columns.map(({ value }) => value(row));
      const cells = columns.map(({ text }, k) =>
        html('td', { class: text && 'number', title: values[k] }, text?.(Number(values[k])) ?? String(values[k])),
      );
      return { values, element: html('tr', {}, ...cells) };
    });
    sort();
    return lines.map(({ element }) => element);
  };
}
