#version 300 es
precision highp float;
precision highp int;

layout(std140) uniform Sizes {
  {{members}}
} u;

const ivec4 LANES = ivec4(0, 1, 2, 3);

float from_bits(uint bits) { return uintBitsToFloat(bits); }

// Not mix(): some drivers compute that by multiplying, which lets a NaN through from the other side.
#define CHOOSE(T) T choose(ivec4 c, T p, T q) { return T(PICK(x), PICK(y), PICK(z), PICK(w)); }
#define PICK(lane) c.lane != 0 ? p.lane : q.lane
CHOOSE(vec4)
CHOOSE(ivec4)
CHOOSE(uvec4)

{{halves}}
#define SAMPLER_vec4 sampler2DArray
#define SAMPLER_ivec4 isampler2DArray

// This fragment's position among the output's texels.
#define POSITION ((int(gl_FragCoord.y) << u.y_width_bits) + int(gl_FragCoord.x))
