/** Quotes a word for a POSIX shell. Control characters are spelt out, since a terminal would act on them when they are pasted. */
export function shellWord(text: string): string {
  if (/^[\w.,/:+-][\w.,/:=+-]*$/.test(text)) return text;
  if (!/\p{Cc}/u.test(text)) return `'${text.replaceAll("'", "'\\''")}'`;
  const inHex = (character: string) => encodeURIComponent(character).replaceAll('%', '\\x');
  return `$'${text.replace(/['\\]/g, '\\$&').replace(/\p{Cc}/gu, inHex)}'`;
}
