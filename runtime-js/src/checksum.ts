/**
 * Adds bytes to a checksum that starts at 0, as converter/checksum.cpp does. A file may be added in pieces, of which all
 * but the last are a multiple of 8 bytes long. It finds accidents, not forgeries, and is nearly as fast as a copy.
 */
export function checksum(sum: number, bytes: Uint8Array): number {
  // A DataView would need no alignment, but in a page it takes four times as long.
  if (bytes.byteOffset % 4) bytes = new Uint8Array(bytes);
  const count = 2 * (bytes.length >>> 3);
  const words = new Int32Array(bytes.buffer, bytes.byteOffset, count);
  sum |= 0;
  for (let at = 0; at < count; at += 2)
    sum = (Math.imul(((sum << 15) | (sum >>> 17)) ^ words[at], 0x2c1b3c6d) + words[at + 1]) | 0;
  for (const byte of bytes.subarray(4 * count)) sum = Math.imul(sum ^ byte, 0x2c1b3c6d);
  return sum;
}
