{{declarations}}

{{floats}}
{{team}}

// {{kernel}}: combines each row.

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) thread: u32) {
  let member = member_of(place, thread);
  let total = reduce_row(COMBINE, member);
  if (member.first == 0 && member.row < u.rows) { y[member.row] = finish(member.row, 0, total); }
}
