// TEAM threads share a row of a, each taking every TEAM-th quad.

const ADD = 0;
const MULTIPLY = 1;
const MINIMUM = 2;
const MAXIMUM = 3;

var<workgroup> partial: array<vec4f, 64>;

struct Member {
  thread: i32,
  first: i32,  // Its first quad.
  row: i32,
  pitch: i32,  // 0 for a team past the last row, which still has to reach the barriers.
}

fn member_of(place: Place, thread: u32) -> Member {
  let row = workgroup_of(place) * (64 / TEAM) + i32(thread) / TEAM;
  return Member(i32(thread), i32(thread) % TEAM, row, select(0, u.a_pitch, row < u.rows));
}

fn combine(how: i32, p: vec4f, q: vec4f) -> vec4f {
  if (how == ADD) { return p + q; }
  if (how == MULTIPLY) { return p * q; }
  if (how == MAXIMUM) { return select(p, q, rank_of(q) > rank_of(p)); }
  return select(p, q, is_nan(q) | ((rank_of(q) < rank_of(p)) & !is_nan(p)));
}

// Replaces the lanes past the row's end.
fn within_row(x: vec4f, quad: i32, filler: vec4f) -> vec4f {
  return select(filler, x, quad * 4 + LANES < vec4i(u.columns));
}

// Combines all lanes of all members, and gives each the result in every lane.
fn across_team(how: i32, member: Member, own: vec4f) -> vec4f {
  var total = own;
  if (TEAM > 1) {
    partial[member.thread] = total;
    for (var half = TEAM / 2; half > 0; half /= 2) {
      workgroupBarrier();
      if (member.first < half) {
        total = combine(how, total, partial[member.thread + half]);
        partial[member.thread] = total;
      }
    }
    workgroupBarrier();
    total = partial[member.thread - member.first];
    workgroupBarrier();
  }
  total = combine(how, total, total.zwxy);
  return combine(how, total, total.yxwz);
}

fn reduce_row(how: i32, member: Member) -> vec4f {
  var start = vec4f(f32(how));
  // An extreme starts from the row's first element, and is infinite only if there is none.
  if (how >= MINIMUM) { start = a(member.row, 0).xxxx; }
  if (how >= MINIMUM && u.columns == 0) { start = vec4f(from_bits(select(0xff800000u, INFINITY, how == MINIMUM))); }
  var own = start;
  for (var quad = member.first; quad < member.pitch; quad += TEAM) {
    own = combine(how, own, within_row(a(member.row, quad), quad, start));
  }
  return across_team(how, member, own);
}
