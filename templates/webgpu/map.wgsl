{{declarations}}

// {{kernel}}: each thread computes one quad of a formula.

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
  let index = workgroup_of(place) * 64 + i32(thread);
  if (index >= u.quads) { return; }
  let position = u.first + index;
  let row = position / u.pitch;
  y[position] = element(row, position - row * u.pitch);
}
