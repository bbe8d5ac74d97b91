{{declarations}}

{{team}}

// {{kernel}}: the softmax of each row, or its logarithm.

// For x up to 0, minus infinity and NaN included.
fn exponential(x: vec4f) -> vec4f {
  return select(select(exp(max(x, vec4f(-87))), vec4f(), x < vec4f(-87)), x, is_nan(x));
}

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
  let member = member_of(place, thread);
  let largest = reduce_row(MAXIMUM, member);
  var own = vec4f();
  for (var quad = member.first; quad < member.pitch; quad += TEAM) {
    own += within_row(ADD, exponential(a(member.row, quad) - largest), quad);
  }
  let sum = across_team(ADD, member, own);
  let logarithm = select(log(sum), sum, is_nan(sum));
  for (var quad = member.first; quad < member.pitch; quad += TEAM) {
    let shifted = a(member.row, quad) - largest;
    let value = select(exponential(shifted) / sum, shifted - logarithm, LOGARITHM != 0);
    y[member.row * member.pitch + quad] = finish(member.row, quad, value);
  }
}
