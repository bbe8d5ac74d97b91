// The list of texts that are searched, which a visitor can add to, edit and remove from.

import { create, element } from '../shared/dom.ts';

const list = element('texts');

/** Without empty ones and repeats. */
export function currentTexts(): string[] {
  const texts = Array.from(list.querySelectorAll('input'), ({ value }) => value.trim());
  return [...new Set(texts)].filter(Boolean);
}

export function showTexts(texts: readonly string[], onChange: () => void): void {
  function itemFor(value: string): HTMLElement {
    const remove = (): void => {
      ((item.nextElementSibling ?? item.previousElementSibling)?.querySelector('button') ?? fresh).focus();
      item.remove();
      onChange();
    };
    const item = create(
      'li',
      {},
      create('input', { type: 'text', value, ariaLabel: 'Text', autocomplete: 'off', oninput: onChange }),
      create('button', { type: 'button', onclick: remove }, 'Remove'),
    );
    return item;
  }

  const fresh = element<HTMLInputElement>('fresh');
  list.append(...texts.map(itemFor));
  element('add').onsubmit = (event) => {
    event.preventDefault();
    if (fresh.value.trim()) list.prepend(itemFor(fresh.value));
    fresh.value = '';
    list.scrollTop = 0;
    onChange();
  };
}
