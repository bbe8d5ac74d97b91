{{halves}}
struct Sizes {
  {{members}}
}
@group(1) @binding(0) var<uniform> u: Sizes;

const LANES = vec4i(0, 1, 2, 3);

// A function, because a constant expression may not be infinite or NaN.
fn from_bits(bits: u32) -> f32 { return bitcast<f32>(bits); }

// A launch of more workgroups than one dimension allows is folded into two, and may have a few too many.
struct Place {
  @builtin(workgroup_id) group: vec3u,
  @builtin(num_workgroups) groups: vec3u,
}
fn workgroup_of(place: Place) -> i32 { return i32(place.group.y * place.groups.x + place.group.x); }
