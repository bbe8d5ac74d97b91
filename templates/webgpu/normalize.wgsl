{{declarations}}

{{floats}}
{{team}}

// {{kernel}}: divides each row by its deviation, its root mean square or its length.

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
  let member = member_of(place, thread);
  var mean = vec4f();
  if (CENTRED != 0) { mean = reduce_row(ADD, member) / f32(u.columns); }
  var own = vec4f();
  for (var quad = member.first; quad < member.pitch; quad += TEAM) {
    let centred = within_row(a(member.row, quad) - mean, quad, vec4f());
    own += centred * centred;
  }
  let squares = across_team(ADD, member, own);
  let small = epsilon(0, 0).x;
  let divisor = select(sqrt(squares / f32(u.columns) + small), sqrt(squares) + small, BY_LENGTH != 0);
  for (var quad = member.first; quad < member.pitch; quad += TEAM) {
    y[member.row * member.pitch + quad] = finish(member.row, quad, (a(member.row, quad) - mean) / divisor);
  }
}
