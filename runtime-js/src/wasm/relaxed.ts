/** A module with one function: three empty vectors, and f32x4.relaxed_madd. */
// biome-ignore format: one section a line
const RELAXED_PROBE = [
  0, 97, 115, 109, 1, 0, 0, 0,
  1, 5, 1, 96, 0, 1, 123,
  3, 2, 1, 0,
  10, 15, 1, 13, 1, 1, 123, 32, 0, 32, 0, 32, 0, 253, 133, 2, 11,
];

export const hasRelaxedSimd = (): boolean => WebAssembly.validate(new Uint8Array(RELAXED_PROBE));
