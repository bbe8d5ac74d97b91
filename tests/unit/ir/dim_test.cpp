#include "tests/unit/graphs.hpp"
#include "tests/unit/random_sizes.hpp"

namespace netkiln {
namespace {

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");

TEST(Dim, EqualPolynomialsAreEqual) {
  EXPECT_EQ((n + 1) * (n - 1), n * n - 1);
  EXPECT_EQ(n * m - m * n, 0);
  EXPECT_EQ(min(n, m), min(m, n));
  EXPECT_EQ(Dim::symbol("n"), n);
  EXPECT_NE(Dim::unknown(0, 9, "a node"), Dim::unknown(0, 9, "a node"));
}

TEST(Dim, DivisionsCancelAndNest) {
  EXPECT_EQ(floor_div(n * 6 + 4, 3), n * 2 + 1);
  EXPECT_EQ(floor_div(n * m * 12, m * 4), n * 3);
  EXPECT_EQ(ceil_div(ceil_div(n, 2), 2), ceil_div(n, 4));
  EXPECT_EQ(floor_mod(n * 4 + 3, 2), 1);
  EXPECT_EQ(floor_div(Dim(-7), 2), -4);
}

TEST(Dim, BoundsDecideComparisons) {
  EXPECT_EQ(max(n, 0), n);
  EXPECT_EQ(min(n, INT64_MAX), n);
  EXPECT_EQ(is_less(n, n + 1), 1);
  EXPECT_EQ(is_at_most(min(n, m), n), 1);
  EXPECT_EQ(is_equal(n * 2, m * 2 + 1), 0);
  EXPECT_FALSE(is_less(n, m).is_constant());
}

TEST(Dim, BroadcastKeepsTheSizeThatIsKnown) {
  EXPECT_EQ(broadcast(n, 1), n);
  EXPECT_EQ(broadcast(n, 4), 4);
  EXPECT_EQ(broadcast(broadcast(n, m), m), broadcast(n, m));
  EXPECT_EQ(broadcast(n, m).evaluate([](const Dim& symbol) { return symbol == n ? 1 : 0; }), 0);
}

TEST(Dim, ScalesInSinglePrecision) {
  EXPECT_EQ(scale(n, 2), n * 2);
  EXPECT_EQ(scale(n, 0.7F).evaluate([](const Dim&) { return 10; }), 7);  // 0.7F is a little less than 0.7.
}

TEST(Dim, IsSpeltForPeople) { EXPECT_EQ(to_string(Shape{n * 2 - 1, floor_div(m, 3), 4}), "[2*n - 1, floor(m/3), 4]"); }

TEST(Dim, RefusesOverflowAndUnknownValues) {
  EXPECT_THAT([] { Dim(int64_t{1} << 40) * (int64_t{1} << 40); }, ThrowsMessage<Error>(HasSubstr("overflows")));
  EXPECT_THAT([] { n.value(); }, ThrowsMessage<Error>(HasSubstr("--dim")));
}

TEST(Dim, ArithmeticBoundsAndComparisonsAgreeWithEvaluation) {
  for (unsigned seed = 0; seed < 20000; ++seed) {
    RandomSizes sizes(seed);
    const auto [dim, values] = sizes.sample(3);
    for (size_t point = 0; point < RandomSizes::kPoints; ++point) {
      ASSERT_EQ(sizes.evaluate(dim, point), values[point]) << dim.str() << ", seed " << seed;
      ASSERT_TRUE(dim.lowest() <= values[point] && values[point] <= dim.highest()) << dim.str() << ", seed " << seed;
    }
  }
}

}  // namespace
}  // namespace netkiln
