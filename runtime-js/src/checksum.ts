/**
 * Adds bytes to a checksum that starts at 0, as converter/checksum.cpp does. A file may be added in pieces, of which all
 * but the last are a multiple of 8 bytes long. It finds accidents, not forgeries, and is nearly as fast as a copy.
 */
export function checksum(sum: number, bytes: Uint8Array): number {
  const { length } = bytes;
  const view = new DataView(bytes.buffer, bytes.byteOffset, length);
  let at = 0;
  for (; at + 8 <= length; at += 8) {
    const mixed = ((sum << 15) | (sum >>> 17)) ^ view.getInt32(at, true);
    sum = (Math.imul(mixed, 0x2c1b3c6d) + view.getInt32(at + 4, true)) | 0;
  }
  for (; at < length; at++) sum = Math.imul(sum ^ bytes[at], 0x2c1b3c6d);
  return sum;
}
