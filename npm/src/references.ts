// For where `new URL('./file', import.meta.url)` doesn't work: in some bundlers, and in a folder that has no address.

/** How index.js names the other files of its folder. A name from the model can't look so, since it is escaped. */
const REFERENCE = /new URL\(['"]\.\/([\w.-]+)(?:\?no-inline)?['"], ?import\.meta\.url\)/g;

export const referencedFiles = (script: string): string[] => [
  ...new Set(Array.from(script.matchAll(REFERENCE), ([, name]) => name)),
];

/** `urlOf` gives an expression for a file's URL. */
export const replaceReferences = (script: string, urlOf: (name: string) => string): string =>
  script.replace(REFERENCE, (_, name) => urlOf(name));
