#include "backends/common/shape_program.hpp"

#include "tests/unit/graphs.hpp"
#include "tests/unit/random_sizes.hpp"

namespace netkiln {
namespace {

const Dim n = Dim::symbol("n");
const Dim m = Dim::symbol("m");

/// What runtime-js/src/sizes.ts does.
int64_t run(const Json& code, std::vector<double> registers, const Json& result) {
  const auto get = [&](const Json& size) { return size.is_array() ? registers.at(size[0]) : size.get<double>(); };
  for (const Json& line : code) {
    const double a = get(line[2]);
    const double b = get(line[3]);
    const std::map<std::string, double> results{{"add", a + b},
                                                {"mul", a * b},
                                                {"div", b == 0 ? 0 : std::floor(a / b)},
                                                {"min", std::min(a, b)},
                                                {"max", std::max(a, b)},
                                                {"scale", std::floor(static_cast<float>(a) * static_cast<float>(b))}};
    registers.at(line[1]) = results.at(line[0]);
  }
  return static_cast<int64_t>(get(result));
}

TEST(ShapeProgram, ComputesWhatItsSizesStandFor) {
  for (unsigned seed = 0; seed < 500; ++seed) {
    RandomSizes sizes(seed);
    ShapeProgram program;
    std::vector<double> registers;
    for (const auto& symbol : sizes.symbols) {
      ASSERT_EQ(program.bind(symbol.dim), registers.size());
      registers.push_back(static_cast<double>(symbol.values[0]));
    }
    const auto [dim, values] = sizes.sample(3);
    const Json result = program.size(dim);
    registers.resize(program.register_count());
    ASSERT_EQ(run(program.finish_stage()["code"], registers, result), values[0]) << dim.str();
  }
}

TEST(ShapeProgram, ComputesEachPartOnce) {
  ShapeProgram program;
  program.bind(n);
  EXPECT_EQ(program.size(12), 12);
  program.size(n * 4 + 1);
  EXPECT_EQ(program.finish_stage()["code"].dump(), R"([["mul",1,[0],4],["add",2,[1],1]])");
  EXPECT_EQ(program.size(n * 4).dump(), "[1]");
  EXPECT_EQ(program.finish_stage()["code"].size(), 0);
}

TEST(ShapeProgram, ComputesAgainWhatABranchMayHaveSkipped) {
  ShapeProgram program;
  program.bind(n);
  const ShapeProgram::Known outside = program.known();
  const Json inside = program.size(n * 4);
  program.forget_all_but(outside);
  EXPECT_NE(program.size(n * 4), inside);
}

TEST(ShapeProgram, BindsASymbolWhereItFirstArrives) {
  Sketch b;
  ShapeProgram program;
  EXPECT_EQ(program.receive(b.feed({3, n, n}))["binds"].dump(), "[1]");
  EXPECT_EQ(program.receive(b.feed({m, n}))["binds"].dump(), "[0]");
}

TEST(ShapeProgram, HoldsAGuardBackUntilItsSymbolsAreBound) {
  ShapeProgram program;
  program.bind(n);
  std::vector<Guard> guards{{is_less(n, m), "both"}, {is_less(n, 9), "one"}};
  program.add_guards(guards);
  EXPECT_EQ(program.finish_stage()["guards"].at(0).at(1), "one");
  ASSERT_EQ(guards.size(), 1);
  EXPECT_THROW(program.size(guards[0].condition), Bug);
}

}  // namespace
}  // namespace netkiln
