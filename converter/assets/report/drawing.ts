// Elements and colours. A model's names only ever become text nodes and attribute values.

import type { Step } from './plan.ts';

type Attributes = Record<string, string | number | undefined>;

export const byId = <Type extends HTMLElement>(id: string): Type => document.getElementById(id) as Type;

const maker =
  (namespace: string) =>
  (tag: string, attributes: Attributes = {}, ...children: (Node | string)[]): Element => {
    const element = document.createElementNS(namespace, tag);
    for (const [name, value] of Object.entries(attributes)) {
      if (value !== undefined) element.setAttribute(name, String(value));
    }
    element.append(...children);
    return element;
  };
export const html = maker('http://www.w3.org/1999/xhtml');
export const svg = maker('http://www.w3.org/2000/svg');

const PALETTE = ['#3b82c4', '#e0793a', '#3d9e78', '#9b6bc7', '#d1567a', '#b59a2e', '#3aa3b5', '#a0725b'];
const NEUTRAL = '#8b909a';
const colours = new Map<string, string>();

/** Kernels of one kind share a colour. Their names differ only in a hash of their content. */
export function colourOf(step: Step | undefined): string | undefined {
  if (!step) return NEUTRAL;
  const kind = step.kernel.replace(/_[0-9a-f]{6}(_\d+)?$/, '');
  if (!colours.has(kind)) colours.set(kind, PALETTE[colours.size % PALETTE.length]);
  return colours.get(kind);
}
