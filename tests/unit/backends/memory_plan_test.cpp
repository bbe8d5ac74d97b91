#include "backends/common/memory_plan.hpp"

#include "tests/unit/graphs.hpp"
#include "tests/unit/random_sizes.hpp"

namespace netkiln {
namespace {

void expect_no_overlap(const std::vector<Lifetime>& buffers, const RandomSizes& sizes, size_t points) {
  const MemoryPlan plan = plan_memory(buffers);
  for (size_t point = 0; point < points; ++point) {
    Ints starts;
    Ints ends;
    for (const Lifetime& buffer : buffers) {
      const size_t k = starts.size();
      starts.push_back(sizes.evaluate(plan.offsets[k], point));
      ends.push_back(starts[k] + sizes.evaluate(buffer.bytes, point));
      ASSERT_TRUE(starts[k] >= 0 && starts[k] % kAlignment == 0);
      ASSERT_LE(ends[k], sizes.evaluate(plan.end(buffer.epoch), point));
      for (size_t other = 0; other < k; ++other) {
        if (buffers[other].last < buffer.first || buffer.last < buffers[other].first) continue;
        ASSERT_GE(std::max(starts[k], starts[other]), std::min(ends[k], ends[other])) << k << " and " << other;
      }
    }
  }
}

TEST(MemoryPlan, LiveBuffersNeverOverlap) {
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomSizes sizes(seed);
    const int64_t duration = seed % 2 == 0 ? 12 : 300;
    std::vector<Lifetime> buffers(sizes.between(1, 40));
    for (Lifetime& buffer : buffers) {
      const bool is_dynamic = seed % 3 != 0 && sizes.between(0, 1) == 0;
      buffer.bytes = is_dynamic ? max(sizes.sample(2).dim, 0) * sizes.between(1, 9) : sizes.between(0, 300);
      buffer.first = sizes.between(0, duration);
      buffer.last = buffer.first + sizes.between(0, duration / 3);
      buffer.epoch = buffer.first * 2 / duration;
    }
    expect_no_overlap(buffers, sizes, RandomSizes::kPoints);
  }
}

TEST(MemoryPlan, NorDoTheyInACrowd) {
  RandomSizes sizes(1);
  std::vector<Lifetime> buffers;
  for (size_t k = 0; k < 1500; ++k) buffers.push_back({sizes.between(1, 99), k, k + sizes.between(0, 1500)});
  expect_no_overlap(buffers, sizes, 1);
}

TEST(MemoryPlan, AChainTakesNoMoreThanItsLargestPair) {
  std::vector<Lifetime> chain;
  for (const int64_t bytes : {320, 160, 480, 320, 160, 640, 16})
    chain.push_back({bytes, chain.size(), chain.size() + 1});
  EXPECT_EQ(plan_memory(chain).end(0), 800);
}

TEST(MemoryPlan, DynamicBuffersTakeTurnsInSlots) {
  const Dim bytes = Dim::symbol("n") * 16;
  EXPECT_EQ(plan_memory({{bytes, 0, 1}, {bytes, 1, 2}, {bytes * 2, 2, 3}, {32, 0, 3}}).end(0), bytes * 3 + 32);
}

TEST(MemoryPlan, AChainOfOpenSizesTakesNoMoreThanItsLargestPair) {
  const Dim pixels = Dim::symbol("height") * Dim::symbol("width");
  std::vector<Lifetime> chain;
  for (const int64_t bytes : {320, 160, 480, 320, 160, 640, 16})
    chain.push_back({pixels * bytes, chain.size(), chain.size() + 1});
  EXPECT_EQ(plan_memory(chain).end(0), pixels * 800);
}

TEST(MemoryPlan, NoPlaceDependsOnASizeThatIsBoundLater) {
  const Dim early = Dim::symbol("n");
  const MemoryPlan plan = plan_memory({{Dim::unknown(0, 99, "a node"), 3, 4, 1}, {early, 0, 1}, {early, 1, 4}});
  for (const Dim& place : {plan.offsets[1], plan.offsets[2], plan.end(0)}) {
    EXPECT_THAT(place.symbols(), testing::IsSubsetOf({early}));
  }
}

}  // namespace
}  // namespace netkiln
