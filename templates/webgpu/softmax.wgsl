{{declarations}}

{{floats}}
{{team}}

// {{kernel}}: the softmax of each row, or its logarithm.

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
  let member = member_of(place, thread);
  let largest = reduce_row(MAXIMUM, member);
  var own = vec4f();
  for (var quad = member.first; quad < member.pitch; quad += TEAM) {
    own += within_row(share_of(a(member.row, quad), largest), quad, vec4f());
  }
  let sum = across_team(ADD, member, own);
  for (var quad = member.first; quad < member.pitch; quad += TEAM) {
    let x = a(member.row, quad);
    var value = share_of(x, largest) / sum;
    if (LOGARITHM != 0) { value = select(x, x - largest - log(sum), is_finite(x)); }
    value = select(not_a_number(), value, is_finite(largest));
    y[member.row * member.pitch + quad] = finish(member.row, quad, value);
  }
}
