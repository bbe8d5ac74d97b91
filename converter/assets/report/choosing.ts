// Choosing a step, by pointer or by keyboard. Every element that stands for a step has its number in `data-step`.

import { byId } from './drawing.ts';

const LISTS = ['graph', 'kernels'];

const rowsOf = (list: Element): HTMLElement[] => [...list.querySelectorAll<HTMLElement>('[data-step]:not([hidden])')];

/** Each list is one stop of the Tab key: its chosen step, or else its first. */
export function placeTabStops(): void {
  for (const list of LISTS.map(byId)) {
    list.querySelector('[tabindex]')?.removeAttribute('tabindex');
    const rows = rowsOf(list);
    (rows.find((row) => row.classList.contains('chosen')) ?? rows[0])?.setAttribute('tabindex', '0');
  }
}

export function markChosen(id: number): void {
  for (const element of document.querySelectorAll('.chosen')) {
    element.classList.remove('chosen');
    element.removeAttribute('aria-current');
  }
  for (const element of document.querySelectorAll(`[data-step="${id}"]`)) {
    element.classList.add('chosen');
    element.setAttribute('aria-current', 'true');
  }
  placeTabStops();
}

export function onChoice(choose: (id: number) => void): void {
  const chooseAt = (element: Element): void => {
    choose(Number(element.getAttribute('data-step')));
    // Only the graph's own panel scrolls, so that the page stays where the reader is.
    const [graph, chosen] = [byId('graph'), byId('graph').querySelector('.chosen')];
    if (!chosen || graph.contains(element)) return;
    graph.scrollTop += chosen.getBoundingClientRect().top - graph.getBoundingClientRect().top - graph.clientHeight / 2;
  };
  document.body.onclick = ({ target }) => {
    const element = (target as Element).closest('[data-step]');
    if (element) chooseAt(element);
  };
  for (const list of LISTS.map(byId)) {
    list.onkeydown = (event) => {
      const rows = rowsOf(list);
      const at = rows.indexOf(event.target as HTMLElement);
      const moves = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1, Enter: at, ' ': at };
      const next = at < 0 ? undefined : rows[moves[event.key as keyof typeof moves]];
      if (!next) return;
      event.preventDefault();
      chooseAt(next);
      next.focus();
    };
  }
}
