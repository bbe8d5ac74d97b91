// The runtime's own shaders. Those that read or write a tensor come in two kinds, for floats and for integers.

const START = `#version 300 es
precision highp float;
precision highp int;
uniform ivec4 sizes[3];
uniform vec4 reals[8];
`;

/** Reads a tensor. sizes[0] has its texture's width, its quads in a row, its layers and its columns. */
const quadOf = (prefix: string) => `uniform highp ${prefix}sampler2DArray source;
${prefix}vec4 quad_of(int row, int quad) {
int texel = row / sizes[0].z * sizes[0].y + quad;
return texelFetch(source, ivec3(texel % sizes[0].x, texel / sizes[0].x, row % sizes[0].z), 0);
}
`;

/** sizes[1] has the result's width, the first texel to write, and their number. */
const POSITION = `int at = int(gl_FragCoord.y) * sizes[1].x + int(gl_FragCoord.x) - sizes[1].y;
if (at < 0 || at >= sizes[1].z) discard;`;

export const copyShader = (prefix: string) => `${START}${quadOf(prefix)}out ${prefix}vec4 result;
void main() {
${POSITION}
result = quad_of(at / sizes[0].y, at % sizes[0].y);
}`;

/** `reals` are the picture's uniforms. A pixel is the mean under a tent that is as wide as the picture shrinks. */
export const fromPictureShader = (prefix: string) => `${START}uniform highp sampler2D source;
out ${prefix}vec4 result;
vec4 pixel(int x, int y) {
vec2 size = vec2(textureSize(source, 0));
vec2 scale = size / reals[0].zw;
vec2 centre = (vec2(x, y) + 0.5 - reals[0].xy) * scale;
vec2 radius = max(scale, 1.0);
vec4 sum = vec4(0);
if (all(greaterThan(centre, vec2(0))) && all(lessThan(centre, size))) {
ivec2 first = ivec2(max(centre - radius + 0.5, 0.0));
ivec2 end = ivec2(min(centre + radius + 0.5, size));
float total = 0.0;
for (int down = first.y; down < end.y; ++down) {
for (int across = first.x; across < end.x; ++across) {
vec2 tent = max(1.0 - abs(vec2(across, down) + 0.5 - centre) / radius, 0.0);
total += tent.x * tent.y;
sum += texelFetch(source, ivec2(across, down), 0) * (tent.x * tent.y);
}}
sum /= total;
}
sum += reals[2] * (1.0 - sum.a);
return mat4(reals[3], reals[4], reals[5], reals[6]) * (vec4(sum.rgb / max(sum.a, 1e-6), sum.a) * 255.0) + reals[7];
}
void main() {
${POSITION}
ivec2 size = ivec2(reals[1].xy);
vec4 quad = vec4(0);
if (reals[1].z == 0.0) quad = pixel(at % size.x, at / size.x); else {
int pitch = (size.x + 3) / 4;
int x = at % pitch * 4;
for (int lane = 0; lane < min(size.x - x, 4); ++lane) quad[lane] = pixel(x + lane, at / pitch % size.y)[at / pitch / size.y];
}
result = ${prefix ? 'ivec4(clamp(roundEven(quad), 0.0, 255.0))' : 'quad'};
}`;

/** sizes[1] and sizes[2] are the drawing's uniforms, and `reals` its colour map. A canvas's lines count from below. */
export const toPictureShader = (prefix: string) => `${START}${quadOf(prefix)}out vec4 result;
void main() {
int pixel = (sizes[1].y - 1 - int(gl_FragCoord.y)) * sizes[1].x + int(gl_FragCoord.x);
vec4 elements = vec4(0);
for (int channel = 0; channel < sizes[1].z; ++channel) {
int at = channel * sizes[1].w + pixel * sizes[2].x;
int column = at % sizes[0].w;
elements[channel] = float(quad_of(at / sizes[0].w, column / 4)[column % 4]);
}
vec4 rgba = clamp((mat4(reals[0], reals[1], reals[2], reals[3]) * elements + reals[4]) / 255.0, 0.0, 1.0);
result = vec4(rgba.rgb * rgba.a, rgba.a);
}`;
