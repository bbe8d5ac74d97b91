// The floats that these bits of float16 stand for. unpackHalf2x16() may take the smallest for zero.
vec4 from_half(ivec4 bits) {
  ivec4 size = bits & 0x7fff;
  ivec4 normal = (size << 13) + (112 << 23) * (1 + ivec4(greaterThanEqual(size, ivec4(0x7c00))));
  ivec4 widened = choose(ivec4(lessThan(size, ivec4(0x400))), floatBitsToInt(vec4(size) / 16777216.0), normal);
  return intBitsToFloat(widened | ((bits ^ size) << 16));
}
