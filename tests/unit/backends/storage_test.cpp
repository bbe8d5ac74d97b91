#include "backends/common/storage.hpp"

#include "tests/unit/graphs.hpp"

namespace netkiln {
namespace {

const SharingRules kEverything{
    .in_place = true, .inside_concat = true, .takes_pitch = [](const Node& node) { return node.as<Map>() != nullptr; }};

struct Shared {
  Graph graph;
  SharingRules rules = kEverything;
  Storage storage = share_storage(graph, rules, [](Value value) { return !value->fixed; });

  const Location& operator[](Value value) const { return storage.locations.at(value); }
  bool together(Value a, Value b) const { return (*this)[a].buffer == (*this)[b].buffer; }
};

TEST(Storage, AMapOverwritesWhatNothingReadsLater) {
  Sketch b;
  const Value x = b.feed({Dim::symbol("n"), 4});
  const Value first = b.relu(x);
  const Value second = b.each(Op::Exp, first);
  const Shared shared{b.with_outputs({second, b.softmax(x, {1})})};
  EXPECT_FALSE(shared.together(x, first));
  EXPECT_TRUE(shared.together(first, second));
}

TEST(Storage, NothingIsOverwrittenUnlessTheRulesAllowIt) {
  Sketch b;
  const Value x = b.feed({4});
  const Value y = b.relu(x);
  EXPECT_FALSE((Shared{b.with_outputs({y}), {}}).together(x, y));
}

TEST(Storage, AReshapeKeepsItsOperandAlive) {
  Sketch b;
  const Value x = b.feed({2, 4});
  const Value flat = b.reshape(x, {8});
  const Value y = b.relu(x);
  const Shared shared{b.with_outputs({y, flat})};
  EXPECT_TRUE(shared.together(x, flat));
  EXPECT_FALSE(shared.together(x, y));
}

TEST(Storage, AMapOverwritesNothingThatItAlsoReadsElsewhere) {
  Sketch b;
  const Value x = b.feed({4, 4});
  const Value y = b.map(x->shape, element_of(x) + load(b.reshape(x, {16}), {coordinate(1)}));
  EXPECT_FALSE(Shared{b.with_outputs({y})}.together(x, y));
}

TEST(Storage, AnEpilogueOverwritesItsResidualButNoOperand) {
  Sketch b;
  const Value x = b.feed({4, 4});
  const auto layer = [&](Value operand, Value residual) {
    return b.add(MatMul{}, {operand, b.weights({4, 4})}, argument(0, x->type) + element_of(residual),
                 {{x->type, x->shape}})[0];
  };
  const Value first = layer(x, x);
  const Value second = layer(b.softmax(first, {1}), first);
  const Shared shared{b.with_outputs({second})};
  EXPECT_FALSE(shared.together(x, first));
  EXPECT_TRUE(shared.together(first, second));
}

TEST(Storage, PartsLieInsideTheirConcat) {
  Sketch b;
  const Value left = b.relu(b.feed({3, 4}));
  const Value right = b.relu(b.feed({3, 5}));
  const Value below = b.softmax(b.feed({2, 9}), {1});
  const Value whole = b.concat({below, b.concat({left, right}, 1)}, 0);
  const Shared shared{b.with_outputs({whole})};
  EXPECT_TRUE(shared.together(right, whole) && shared.together(below, whole));
  EXPECT_EQ(shared[right].offset, (2 * 9 + 4) * 4);
  EXPECT_EQ(shared[right].pitch, Dim(9));
  EXPECT_FALSE(shared[below].pitch);
  EXPECT_EQ(shared.storage.buffers[shared[whole].buffer].first, 0);
}

TEST(Storage, APartWithAnotherReaderGetsNoGaps) {
  Sketch b;
  const Value part = b.relu(b.feed({3, 4}));
  const Value whole = b.concat({part, b.feed({3, 5})}, 1);
  EXPECT_FALSE(Shared{b.with_outputs({whole, b.softmax(part, {1})})}.together(part, whole));
}

TEST(Storage, AConcatIsNotOverwrittenWhileAPartIsLive) {
  Sketch b;
  const Value part = b.feed({4});
  const Value whole = b.concat({part, b.feed({5})}, 0);
  const Value changed = b.relu(whole);
  const Shared shared{b.with_outputs({changed, part})};
  EXPECT_TRUE(shared.together(part, whole));
  EXPECT_FALSE(shared.together(whole, changed));
}

}  // namespace
}  // namespace netkiln
