{{declarations}}

// {{kernel}}: one workgroup takes one sequence of an LSTM, GRU or RNN through all its steps.
// a is the input, b the recurrent weights, c the initial states and d the parameters. z takes the final states.

const THREADS = min(GATES * PITCH, 128);

// The states, and then what a GRU's last product multiplies.
var<workgroup> states: array<vec4f, (STATES + 1) * PITCH>;
var<workgroup> products: array<vec4f, GATES * PITCH>;

// As Recurrent numbers them. `row` is a row of y.
fn argument(position: i32, row: i32, quad: i32) -> vec4f {
  let k = position % 8;
  if (position < 8) { return a(row * u.inputs + k, quad); }
  if (position < 16) { return products[k * PITCH + quad]; }
  if (position < 24) { return states[k * PITCH + quad]; }
  return d(k, quad);
}

// Quad `at` of the products, for the vector that starts at states[start].
fn multiply(start: i32, at: i32) -> vec4f {
  const ROW = GATES * PITCH;
  var sum = vec4f();
  for (var quad = 0; quad < u.units / 4; quad++) {
    let x = states[start + quad];
    let w = quad * 4 * ROW + at;
    sum += x.x * b_quads[w] + x.y * b_quads[w + ROW] + x.z * b_quads[w + 2 * ROW] + x.w * b_quads[w + 3 * ROW];
  }
  let last = states[start + PITCH - 1];
  for (var unit = u.units / 4 * 4; unit < u.units; unit++) { sum += last[unit & 3] * b_quads[unit * ROW + at]; }
  return sum;
}

@compute @workgroup_size(THREADS)
fn main(place: Place, @builtin(local_invocation_index) index: u32) {
  let item = workgroup_of(place);
  if (item >= u.count) { return; }
  let thread = i32(index);
  for (var at = thread; at < STATES * PITCH; at += THREADS) { states[at] = c(at / PITCH * u.count + item, at % PITCH); }
  workgroupBarrier();

  for (var step = 0; step < u.times; step++) {
    let row = select(step, u.times - 1 - step, u.reverse != 0) * u.count + item;
    for (var at = thread; at < (GATES - GATED) * PITCH; at += THREADS) { products[at] = multiply(0, at); }
    workgroupBarrier();
    if (GATED != 0) {
      for (var quad = thread; quad < PITCH; quad += THREADS) { states[STATES * PITCH + quad] = gated_hidden(row, quad); }
      workgroupBarrier();
      for (var at = (GATES - 1) * PITCH + thread; at < GATES * PITCH; at += THREADS) {
        products[at] = multiply(STATES * PITCH, at);
      }
      workgroupBarrier();
    }
    for (var quad = thread; quad < PITCH; quad += THREADS) {
      let hidden = first_state(row, quad);
      if (STATES > 1) { states[PITCH + quad] = last_state(row, quad); }
      states[quad] = hidden;
      y[row * PITCH + quad] = hidden;
    }
    workgroupBarrier();
  }
  for (var at = thread; at < STATES * PITCH; at += THREADS) {
    z[(at / PITCH * u.count + item) * PITCH + at % PITCH] = states[at];
  }
}
