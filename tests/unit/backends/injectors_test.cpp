#include <set>

#include "backends/common/kernel_name_injector.hpp"
#include "backends/wasm/buffer_injector.hpp"
#include "tests/unit/graphs.hpp"

namespace netkiln {
namespace {

TEST(Template, FillsTagsAndLeavesOtherBraces) {
  EXPECT_EQ(fill_template("int a[] = {{{x}}, {{x}}}; T b{{1, 2}};", {{"x", "7"}}), "int a[] = {7, 7}; T b{{1, 2}};");
}

TEST(Template, IndentsLinesLikeTheirTag) {
  EXPECT_EQ(fill_template("{\n  {{body}}\n}", {{"body", "a;\nb;\n"}}), "{\n  a;\n  b;\n}");
}

TEST(Template, DoesNotSearchReplacementsForTags) {
  EXPECT_EQ(fill_template("{{a}} {{b}}", {{"a", "{{b}}"}, {"b", "{{a}}"}}), "{{b}} {{a}}");
}

TEST(Template, WantsTagsAndValuesToMatch) {
  EXPECT_THAT([] { fill_template("{{rows}}", {}); }, ThrowsMessage<Bug>(HasSubstr("'rows' has no value")));
  EXPECT_THAT([] { fill_template("", {{"rows", "1"}}); }, ThrowsMessage<Bug>(HasSubstr("no tag 'rows'")));
}

TEST(KernelNameInjector, MergesEqualKernelsAndNamesThemByContent) {
  const std::string_view text = "void {{kernel}}() { {{body}} }";
  KernelNameInjector names;
  EXPECT_EQ(names.add("map", text, {{"body", "a"}}), 0);
  EXPECT_EQ(names.add("map", text, {{"body", "b"}}), 1);
  EXPECT_EQ(names.add("map", text, {{"body", "a"}}), 0);
  const Kernel& second = names.kernels().at(1);
  EXPECT_EQ(second.source, "void " + second.name + "() { b }");

  KernelNameInjector alone;
  alone.add("map", text, {{"body", "b"}});
  EXPECT_EQ(alone.kernels()[0].name, second.name);
}

TEST(KernelNameInjector, KeepsNamesApartWhereHashesCollide) {
  KernelNameInjector names;
  for (int k = 0; k < 20000; ++k) names.add("map", "{{kernel}} {{body}}", {{"body", std::to_string(k)}});
  std::set<std::string> distinct;
  for (const Kernel& kernel : names.kernels()) distinct.insert(kernel.name);
  EXPECT_EQ(distinct.size(), 20000);
  EXPECT_THAT(distinct, testing::Contains(testing::EndsWith("_1")));
}

TEST(BufferInjector, MakesConstantsOfStaticSizesAndSlotsOfTheRest) {
  Sketch b;
  const Dim n = Dim::symbol("n");
  const Value x = b.feed({n});
  const Value flags = b.input("flags", DType::Bool, {3});
  wasm::BufferInjector buffers;
  EXPECT_EQ(buffers.size(3), "Fixed<3>{}");
  EXPECT_EQ(buffers.input(x), "step.at<const float>(0)");
  EXPECT_EQ(buffers.size(n), "step.size(1)");
  EXPECT_EQ(buffers.output(flags), "step.at<uint8_t>(2)");
  EXPECT_EQ(buffers.size(n), "step.size(1)");
  EXPECT_EQ(buffers.run_time_size(3), "step.size(3)");
  const std::vector<wasm::BufferInjector::Argument> expected{x, n, flags, Dim(3)};
  EXPECT_TRUE(buffers.arguments() == expected);
}

TEST(BufferInjector, RefusesASizeBeyond32Bits) {
  EXPECT_THAT([] { wasm::BufferInjector().size(int64_t{1} << 31); }, ThrowsMessage<Error>(HasSubstr("32 bits")));
}

}  // namespace
}  // namespace netkiln
