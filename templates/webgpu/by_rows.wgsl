// A workgroup computes ACROSS quads of one row. Its threads share the depth of each in steps of 8, so that all of them
// read weights at once. step_product() multiplies a step's weights by these elements of the row.
var<private> earlier: a_quad;
var<private> later: a_quad;

// Arguments 0 to 7 are those elements, and 8 is a itself, for a row_quad() that only reads it.
fn argument(position: i32, row: i32, quad: i32) -> a_quad {
  if (position == 8) { return a(row, quad); }
  return a_quad(select(earlier, later, position >= 4)[position & 3]);
}

const SLICES = 64 / ACROSS;
var<workgroup> partial: array<a_quad, 64>;

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) index: u32) {
  let workgroup = workgroup_of(place);
  if (workgroup >= u.count) { return; }
  let thread = i32(index);
  let strips = (u.pitch + ACROSS - 1) / ACROSS;
  let row = workgroup / strips;
  let quad = workgroup % strips * ACROSS + thread % ACROSS;

  var sum = a_quad();
  for (var step = thread / ACROSS; step < u.steps; step += SLICES) {
    earlier = row_quad(row, step * 2);
    later = row_quad(row, step * 2 + 1);
    sum += step_product(step, quad);
  }
  partial[thread] = sum;
  workgroupBarrier();
  if (thread >= ACROSS || quad >= u.pitch) { return; }
  for (var slice = 1; slice < SLICES; slice++) { sum += partial[slice * ACROSS + thread]; }
  y[row * u.pitch + quad] = finish(row, quad, sum);
}
