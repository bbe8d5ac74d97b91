// Downloads, and the place where a page says what was wrong with one, or with a visitor's file.

import { create, element } from './dom.ts';

const problem = element('engine').appendChild(create('output', { id: 'problem', role: 'alert' }));

/** It stays, whatever the model does meanwhile, until it is replaced. An empty text removes it. */
export function showProblem(text: string): void {
  Object.assign(problem, { textContent: text, className: text && 'error' });
}

/** Resolves to what `read` makes of a file in assets/. */
export async function download<Content>(
  name: string,
  read: (response: Response) => Promise<Content>,
): Promise<Content> {
  try {
    const response = await fetch(`assets/${name}`);
    if (!response.ok) throw new Error(`HTTP status ${response.status}`);
    return await read(response);
  } catch (error) {
    throw new Error(`Could not download ${name}: ${(error as Error).message}`);
  }
}

/** A JSON file that the page can't start without. */
export const asset = (name: string) =>
  download(name, (response) => response.json()).catch((error: Error) => {
    showProblem(`${error.message}. Reload the page to try again.`);
    throw error;
  });
