#include "tests/unit/graphs.hpp"

namespace netkiln {
namespace {

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");

TEST(Builder, FoldsConstants) {
  Sketch b;
  const Value x = b.constant(Tensor::of_reals(DType::Float32, {2, 2}, {1, 2, 3, 4}));
  EXPECT_EQ(b.matmul(x, transpose(b, x, {1, 0}))->constant, Tensor::of_reals(DType::Float32, {2, 2}, {5, 11, 11, 25}));
}

TEST(Builder, LeavesWhatWouldInflateTheDownloadForLoadTime) {
  Sketch b;
  const Value large = expand(b, b.constant(Tensor::of_reals(DType::Float32, {2}, {1, 2})), {1000, 2});
  EXPECT_TRUE(large->fixed);
  EXPECT_FALSE(large->constant);
  EXPECT_EQ(known_tensor(large)->real(1999), 2);
}

TEST(Builder, MergesDuplicatesAndDropsDeadNodes) {
  Sketch b;
  const Value x = b.feed({2, 3});
  EXPECT_EQ(b.softmax(x, {1}), b.softmax(x, {1}));
  EXPECT_NE(b.softmax(x, {1}), b.softmax(x, {0}));
  EXPECT_THAT(steps_of(b.with_outputs({b.relu(x)})), ElementsAre("Map"));
}

TEST(Builder, TellsApartConstantsThatDifferInOneElement) {
  Sketch b;
  Tensor other(DType::Float32, {1000});
  other.set(1, {.real = 1});
  EXPECT_NE(b.constant(other), b.constant(Tensor(DType::Float32, {1000})));
}

TEST(Builder, MakesNoStepOfACopyInOrder) {
  Sketch b;
  const Value x = b.feed({1, n, 3});
  EXPECT_EQ(b.reshape(b.reshape(x, {n * 3}), x->shape), x);
  EXPECT_EQ(b.concat({x, b.feed({1, 0, 3})}, 1), x);
  EXPECT_THAT(steps_of(b.with_outputs({transpose(b, x, {1, 0, 2})})), ElementsAre());
}

TEST(Builder, FollowsSizesThroughSmallTensors) {
  Sketch b;
  const Value shape = b.from_elements({2}, DType::Int64, {n, 4});
  const Value sizes = b.concat({b.reduce(shape, {Op::Mul, 0, 1}), slice(b, shape, 0, 1, 2, -1)}, 0);
  EXPECT_THAT(b.sizes(sizes), ElementsAre(n * 4, 4, n));
  EXPECT_THAT(steps_of(b.with_outputs({})), ElementsAre());
}

TEST(Builder, ReadsSizesFromDataOnce) {
  Sketch b;
  const Value count = b.input("count", DType::Int64, {1});
  const Dim size = b.sizes(count)[0];
  EXPECT_EQ(b.sizes(count)[0], size);
  const Graph graph = b.with_outputs({b.map({size}, coordinate(0))});
  const auto run = [&](int64_t value) { return evaluate(graph, {Tensor::of_integers(DType::Int64, {1}, {value})})[0]; };
  EXPECT_EQ(run(3), Tensor::of_integers(DType::Int32, {3}, {0, 1, 2}));
  EXPECT_THAT([&] { run(-1); }, ThrowsMessage<Error>(HasSubstr("negative")));
}

TEST(Builder, GuardsWhatItCannotProve) {
  Sketch b;
  const Value x = b.feed({n});
  const Value y = b.feed({m});
  b.set_origins({"the sum"});
  const Graph graph = b.with_outputs({b.both(Op::Add, x, y)});
  const auto run = [&](int64_t p, int64_t q) { return evaluate(graph, {random_tensor({p}), random_tensor({q})})[0]; };
  EXPECT_EQ(run(1, 3).size(), 3);
  EXPECT_EQ(run(0, 1).size(), 0);
  EXPECT_THAT([&] { run(2, 3); }, ThrowsMessage<Error>(HasSubstr("the sum: cannot broadcast [n] with [m]")));
}

TEST(Builder, RefusesOperandsThatCannotFit) {
  Sketch b;
  const Value x = b.feed({2, 3});
  EXPECT_THAT([&] { b.matmul(x, x); }, ThrowsMessage<Error>(HasSubstr("are 3 and 2")));
  EXPECT_THAT([&] { b.reshape(x, {7}); }, ThrowsMessage<Error>(HasSubstr("cannot reshape")));
  EXPECT_THAT([&] { b.feed({1 << 20, 1 << 20}); }, ThrowsMessage<Error>(HasSubstr("2 GiB")));
}

TEST(Builder, KeepsACheckThatNoOutputReads) {
  Sketch b;
  const Value x = b.feed({2});
  b.check(b.map({2}, element_of(x) < 0), "x is negative");
  const Graph graph = b.with_outputs({x});
  EXPECT_THAT([&] { evaluate(graph, {Tensor::of_reals(DType::Float32, {2}, {1, -1})}); },
              ThrowsMessage<Error>(HasSubstr("x is negative")));
}

}  // namespace
}  // namespace netkiln
