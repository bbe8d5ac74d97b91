#include "backends/common/slots.hpp"

#include "tests/unit/graphs.hpp"
#include "tests/unit/random_sizes.hpp"

namespace netkiln {
namespace {

Dim total(const std::vector<Slot>& slots) {
  Dim bytes = 0;
  for (const Slot& slot : slots) bytes += slot.bytes;
  return bytes;
}

TEST(Slots, EachBufferHasOneThatItSharesOnlyWithItsKindAtOtherTimes) {
  for (unsigned seed = 0; seed < 300 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomSizes sizes(seed);
    std::vector<Lifetime> buffers(sizes.between(1, 40));
    for (Lifetime& buffer : buffers) {
      buffer.bytes = int64_t{1} << sizes.between(0, 12);
      buffer.first = sizes.between(0, 30);
      buffer.last = buffer.first + sizes.between(0, 5);
      buffer.epoch = buffer.first / 20;
      buffer.kind = static_cast<int>(sizes.between(0, 1));
    }
    std::vector<int> places(buffers.size());
    const std::vector<Slot> slots = assign_slots(buffers);
    EXPECT_TRUE(std::ranges::is_sorted(slots, {}, [&](const Slot& slot) { return buffers[slot.buffers[0]].epoch; }));
    for (const Slot& slot : slots) {
      for (const size_t k : slot.buffers) {
        ++places[k];
        EXPECT_GE(slot.bytes.value(), buffers[k].bytes.value());
        for (const size_t other : slot.buffers) {
          EXPECT_TRUE(buffers[k].epoch == buffers[other].epoch && buffers[k].kind == buffers[other].kind);
          EXPECT_TRUE(k == other || buffers[k].last < buffers[other].first || buffers[other].last < buffers[k].first);
        }
      }
    }
    EXPECT_THAT(places, testing::Each(1));
  }
}

TEST(Slots, ASmallBufferKeepsNoLargeSlotFromALargeOne) {
  const Dim batch = Dim::symbol("batch");
  EXPECT_EQ(total(assign_slots({{batch * 4096, 0, 1}, {batch * 16, 2, 3}, {batch * 1024, 3, 4}})), batch * 4112);
}

}  // namespace
}  // namespace netkiln
