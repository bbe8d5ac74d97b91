// The shaders behind exchange.ts. The caller's buffers are dense, with each element in its own type's width.

const MAIN = `@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
let at = id.y * groups.x * 64 + id.x;`;

/** `kind` is 0 for unsigned integers, 1 for signed ones and 2 for floats. */
const DENSE = `struct Dense { bytes: u32, kind: u32, count: u32, columns: u32,`;

/** An element of `words`, as a quad's lane holds it. */
const ELEMENT = `fn element(at: u32) -> u32 {
let word = words[at * u.bytes / 4];
let bits = u.bytes * 8;
if (bits >= 32) { return word; }
let offset = at * bits % 32;
if (u.kind == 2) { return bitcast<u32>(unpack2x16float(word >> offset).x); }
return select(extractBits(word, offset, bits), bitcast<u32>(extractBits(bitcast<i32>(word), offset, bits)), u.kind == 1);
}`;

/** A thread for each lane of the quads. It sets `overflow` for a 64-bit integer that 32 bits don't hold. */
export const FROM_DENSE = `${DENSE} }
@group(0) @binding(0) var<uniform> u: Dense;
@group(0) @binding(1) var<storage> words: array<u32>;
@group(0) @binding(2) var<storage, read_write> lanes: array<u32>;
@group(0) @binding(3) var<storage, read_write> overflow: atomic<u32>;
${ELEMENT}
${MAIN}
let pitch = (u.columns + 3) & ~3u;
let source = at / pitch * u.columns + at % pitch;
if (at / pitch >= u.count / u.columns) { return; }
var lane = 0u;
if (at % pitch < u.columns) {
lane = element(source);
if (u.bytes == 8 && words[source * 2 + 1] != 0 - (lane >> 31) * u.kind) { atomicStore(&overflow, 1); }
}
lanes[at] = lane;
}`;

/** A thread for each word of the dense buffer. */
export const TO_DENSE = `${DENSE} }
@group(0) @binding(0) var<uniform> u: Dense;
@group(0) @binding(1) var<storage> lanes: array<u32>;
@group(0) @binding(2) var<storage, read_write> words: array<u32>;
${MAIN}
let bits = min(u.bytes * 8, 32);
var word = 0u;
for (var offset = 0u; offset < 32; offset += bits) {
let source = (at * 4 + offset / 8) / u.bytes;
if (source >= u.count) { break; }
var lane = lanes[source / u.columns * ((u.columns + 3) & ~3u) + source % u.columns];
if (u.bytes == 8 && at % 2 == 1) { lane = 0 - (lane >> 31) * u.kind; }
if (u.bytes == 2 && u.kind == 2) {
let size = lane & 0x7fffffff;
let beyond = select(0x7c00u, 0x7e00u, size > 0x7f800000) | ((lane >> 16) & 0x8000);
lane = select(beyond, pack2x16float(vec2f(bitcast<f32>(lane), 0)), size < 0x477ff000);
}
word = insertBits(word, lane, offset, bits);
}
if (at < arrayLength(&words)) { words[at] = word; }
}`;

/** A thread for each quad. A pixel is the mean under a tent that is as wide as the picture shrinks. */
export const FROM_PICTURE = `struct Picture { start: vec2f, extent: vec2f, size: vec2f, planar: f32, whole: f32, background: vec4f, factors: mat4x4f, terms: vec4f, quads: u32 }
@group(0) @binding(0) var<uniform> u: Picture;
@group(0) @binding(1) var image: texture_2d<f32>;
@group(0) @binding(2) var<storage, read_write> quads: array<vec4u>;
fn pixel(x: u32, y: u32) -> vec4f {
let size = vec2f(textureDimensions(image));
let scale = size / u.extent;
let centre = (vec2f(vec2u(x, y)) + 0.5 - u.start) * scale;
let radius = max(scale, vec2f(1));
var sum = vec4f();
if (all(centre > vec2f()) && all(centre < size)) {
let first = vec2i(max(centre - radius + 0.5, vec2f()));
let end = vec2i(min(centre + radius + 0.5, size));
var total = 0.0;
for (var down = first.y; down < end.y; down++) {
for (var across = first.x; across < end.x; across++) {
let tent = max(1 - abs(vec2f(vec2i(across, down)) + 0.5 - centre) / radius, vec2f());
total += tent.x * tent.y;
sum += textureLoad(image, vec2i(across, down), 0) * (tent.x * tent.y);
}}
sum /= total;
}
sum += u.background * (1 - sum.a);
return u.factors * (vec4f(sum.rgb / max(sum.a, 1e-6), sum.a) * 255) + u.terms;
}
${MAIN}
if (at >= u.quads) { return; }
let size = vec2u(u.size);
var quad = vec4f();
if (u.planar == 0) { quad = pixel(at % size.x, at / size.x); } else {
let pitch = (size.x + 3) / 4;
let x = at % pitch * 4;
for (var lane = 0u; lane < min(size.x - x, 4); lane++) { quad[lane] = pixel(x + lane, at / pitch % size.y)[at / pitch / size.y]; }
}
quads[at] = select(bitcast<vec4u>(quad), vec4u(clamp(round(quad), vec4f(), vec4f(255))), u.whole != 0);
}`;

export const TO_PICTURE = `${DENSE} width: u32, height: u32, channels: u32, channel_step: u32, pixel_step: u32, factors: mat4x4f, terms: vec4f }
@group(0) @binding(0) var<uniform> u: Dense;
@group(0) @binding(1) var<storage> words: array<u32>;
${ELEMENT}
@vertex fn corner(@builtin(vertex_index) k: u32) -> @builtin(position) vec4f {
return vec4f(select(vec2f(-1), vec2f(3), vec2u(k) == vec2u(1, 2)), 0, 1);
}
@fragment fn colour(@builtin(position) at: vec4f) -> @location(0) vec4f {
var elements = vec4f();
for (var channel = 0u; channel < u.channels; channel++) {
let lane = element(channel * u.channel_step + (u32(at.y) * u.width + u32(at.x)) * u.pixel_step);
elements[channel] = array(f32(lane), f32(bitcast<i32>(lane)), bitcast<f32>(lane))[u.kind];
}
let rgba = saturate((u.factors * elements + u.terms) / 255);
return vec4f(rgba.rgb * rgba.a, rgba.a);
}`;
