// Float16Array is too new to rely on.

const float = new Float32Array(1);
const word = new Uint32Array(float.buffer);

export function fromHalf(bits: number): number {
  word[0] = (bits & 0x7fff) << 13;
  let magnitude = float[0] * 2 ** 112;
  if (magnitude >= 65536) magnitude = magnitude > 65536 ? NaN : Infinity;
  return bits & 0x8000 ? -magnitude : magnitude;
}

/** Rounds once, to nearest with ties to even. */
export function toHalf(value: number): number {
  float[0] = value;
  const sign = (word[0] >>> 16) & 0x8000;
  const magnitude = Math.abs(value);
  if (!(magnitude < 65520)) return Number.isNaN(value) ? 0x7e00 : sign | 0x7c00;
  const exponent = Math.max(((word[0] >>> 23) & 0xff) - 127, -14);
  word[0] = (127 + 10 - exponent) << 23;
  // A double of 2^52 or more has no fraction, so the addition rounds. A carry moves into the exponent by itself.
  const significand = magnitude * float[0] + 2 ** 52 - 2 ** 52;
  return sign | (((exponent + 14) << 10) + significand);
}
