[subgroups] enable subgroups;
{{declarations}}
{{floats}}

// {{kernel}}: a workgroup takes four queries that share their keys (a) and values (b), which are a vector's lanes here.
// It goes through the keys in chunks. First each thread scores four keys, and then it weighs one quad of some of the
// values. What has been summed is scaled down whenever a larger score turns up, so no score is kept beyond its chunk.
const CHUNK = 256;
const SLICES = 64 / WIDTH;
var<workgroup> queries: array<mat4x4f, DEPTH>;  // A query to a column.
var<workgroup> peaks: array<atomic<u32>, 4>;  // As ranks.
var<workgroup> weights: array<vec4f, CHUNK>;

// The products of one query and four keys, for score().
var<private> products: vec4f;
fn argument(position: i32, row: i32, quad: i32) -> vec4f { return products; }

// The ranks of one query's scores for the four keys from `key` on, with 0 for those that it doesn't see.
fn ranks_of(row: i32, key: i32, own: vec4f, first: i32, end: i32) -> vec4u {
  products = own;
  return select(vec4u(), rank_of(score(row, key >> 2u)), (key + LANES >= vec4i(first)) & (key + LANES < vec4i(end)));
}

fn highest(x: vec4u) -> u32 { return max(max(x.x, x.y), max(x.z, x.w)); }

// Where a rank is 0, so is the weight.
fn weights_of(ranks: vec4u, peak: vec4f) -> vec4f {
  return select(share_of(from_rank(ranks), peak), vec4f(), (ranks == vec4u()) | !is_finite(peak));
}

@compute @workgroup_size(64)
fn main(place: Place, @builtin(local_invocation_index) index: u32) {
  let workgroup = workgroup_of(place);
  if (workgroup >= u.count) { return; }
  let thread = i32(index);
  let members = u.queries * u.heads;
  let packs = (members + 3) / 4;
  let group = workgroup / packs % u.groups;
  let batch = workgroup / packs / u.groups;
  let wanted = workgroup % packs * 4 + LANES;
  let member = min(wanted, vec4i(members - 1));
  let rows = ((batch * u.queries + member / u.heads) * u.groups + group) * u.heads + member % u.heads;
  let keys_at = u.a_offset + batch * u.a_batch + group * u.a_group;
  let values_at = u.b_offset + batch * u.b_batch + group * u.b_group;

  var first = vec4i();
  var end = vec4i();
  for (var lane = 0; lane < 4; lane++) {
    first[lane] = first_key(rows[lane], 0).x;
    end[lane] = end_key(rows[lane], 0).x;
  }
  let first_of_all = min(min(first.x, first.y), min(first.z, first.w));
  let end_of_all = max(max(end.x, end.y), max(end.z, end.w));
  for (var at = thread; at < DEPTH * 4; at += 64) { queries[at >> 2u][at & 3] = query(rows[at & 3], at >> 2u); }
  workgroupBarrier();

  let quad = thread % WIDTH;
  let slice = thread / WIDTH;
  var peak_ranks = vec4u();
  var total = vec4f();
  var sums = mat4x4f();  // A query to a column.
  for (var start = first_of_all & ~3; start < end_of_all; start += CHUNK) {
    let key = start + thread * 4;
    var ranks = array<vec4u, 4>();
    if (key < end_of_all) {
      let at = keys_at + min(key + LANES, vec4i(end_of_all - 1)) * u.a_key;
      var by_key = mat4x4f();
      for (var k = 0; k < DEPTH; k++) {
        let q = queries[k];
        by_key += mat4x4f(a(0, at.x + k) * q, a(0, at.y + k) * q, a(0, at.z + k) * q, a(0, at.w + k) * q);
      }
      let by_query = transpose(by_key);
      ranks = array(ranks_of(rows.x, key, by_query[0], first.x, end.x), ranks_of(rows.y, key, by_query[1], first.y, end.y),
                    ranks_of(rows.z, key, by_query[2], first.z, end.z), ranks_of(rows.w, key, by_query[3], first.w, end.w));
    }
    var own = vec4u(highest(ranks[0]), highest(ranks[1]), highest(ranks[2]), highest(ranks[3]));
    [subgroups] own = subgroupMax(own);
    [subgroups] if (!subgroupElect()) { own = vec4u(); }
    for (var lane = 0; lane < 4; lane++) {
      if (own[lane] > peak_ranks[lane]) { atomicMax(&peaks[lane], own[lane]); }
    }
    workgroupBarrier();

    let earlier_ranks = peak_ranks;
    peak_ranks = vec4u(atomicLoad(&peaks[0]), atomicLoad(&peaks[1]), atomicLoad(&peaks[2]), atomicLoad(&peaks[3]));
    let peak = from_rank(peak_ranks);
    weights[thread * 4] = weights_of(vec4u(ranks[0].x, ranks[1].x, ranks[2].x, ranks[3].x), peak);
    weights[thread * 4 + 1] = weights_of(vec4u(ranks[0].y, ranks[1].y, ranks[2].y, ranks[3].y), peak);
    weights[thread * 4 + 2] = weights_of(vec4u(ranks[0].z, ranks[1].z, ranks[2].z, ranks[3].z), peak);
    weights[thread * 4 + 3] = weights_of(vec4u(ranks[0].w, ranks[1].w, ranks[2].w, ranks[3].w), peak);
    workgroupBarrier();

    let kept = weights_of(earlier_ranks, peak);
    total *= kept;
    sums = mat4x4f(sums[0] * kept.x, sums[1] * kept.y, sums[2] * kept.z, sums[3] * kept.w);
    for (var k = max(first_of_all - start, 0) + slice; k < min(end_of_all - start, CHUNK) && slice < SLICES; k += SLICES) {
      let w = weights[k];
      let value = b(0, values_at + (start + k) * u.b_key + quad);
      total += w;
      sums += mat4x4f(value * w.x, value * w.y, value * w.z, value * w.w);
    }
  }

  // The slices are added up through the memory of the weights: first their totals, and then their sums.
  workgroupBarrier();
  weights[thread] = total;
  workgroupBarrier();
  total = vec4f();
  for (var other = 0; other < SLICES; other++) { total += weights[other * WIDTH]; }
  workgroupBarrier();
  weights[thread] = sums[0];
  weights[64 + thread] = sums[1];
  weights[128 + thread] = sums[2];
  weights[192 + thread] = sums[3];
  workgroupBarrier();

  for (var at = thread; at < WIDTH * 4; at += 64) {
    let lane = at / WIDTH;
    if (wanted[lane] >= members) { break; }
    var sum = vec4f();
    for (var other = 0; other < SLICES; other++) { sum += weights[lane * 64 + other * WIDTH + at % WIDTH]; }
    let has_weights = is_finite(from_rank(peak_ranks))[lane];
    let is_blind = peak_ranks[lane] == 0 || ZEROS_FOR_NAN != 0;
    let value = select(select(not_a_number(), vec4f(), is_blind), sum / max(total[lane], 0.5), has_weights);
    y[rows[lane] * WIDTH + at % WIDTH] = finish(rows[lane], at % WIDTH, value);
  }
}
