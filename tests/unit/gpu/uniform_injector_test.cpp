#include "backends/gpu/uniform_injector.hpp"

#include <gmock/gmock.h>

#include "backends/gpu/formula.hpp"
#include "backends/gpu/layout.hpp"
#include "backends/webgl/webgl.hpp"
#include "backends/webgpu/webgpu.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::gpu {
namespace {

using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(UniformInjector, DeclaresSizesInTheOrderOfItsWords) {
  UniformInjector uniforms(webgpu::target());
  const Dim batch = Dim::symbol("batch");
  EXPECT_EQ(uniforms.size("rows", batch * 2), "u.rows");
  EXPECT_EQ(uniforms.size(7), "u.size0");
  EXPECT_EQ(uniforms.size(batch), "u.size1");
  EXPECT_EQ(uniforms.size(7), "u.size0");
  uniforms.constant("TEAM", 8);
  EXPECT_THAT(uniforms.words(), ElementsAre(batch * 2, 7, batch));
  EXPECT_THAT(uniforms.declarations(), HasSubstr("{\n  rows: i32,\n  size0: i32,\n  size1: i32,\n}"));
  EXPECT_THAT(uniforms.declarations(), HasSubstr("const TEAM: i32 = 8;"));
  EXPECT_THROW(uniforms.size("rows", 1), Bug);
}

TEST(UniformInjector, BindsReadsBeforeWrites) {
  Builder b;
  const Value x = b.input("x", DType::Float32, {3, 9});
  const Value mask = b.input("mask", DType::Bool, {4});
  UniformInjector uniforms(webgpu::target());
  uniforms.write("y", x);
  uniforms.read("a", x);
  const std::string name = uniforms.read(mask);
  EXPECT_EQ(uniforms.read(mask), name);
  EXPECT_THAT(uniforms.reads(), ElementsAre(x, mask));
  EXPECT_THAT(uniforms.words(), ElementsAre(3, 1));
  EXPECT_THAT(uniforms.declarations(), HasSubstr("@binding(1) var<storage, read> " + name + "_quads: array<vec4i>"));
  EXPECT_THAT(uniforms.declarations(), HasSubstr("@binding(2) var<storage, read_write> y: array<vec4f>"));
}

TEST(UniformInjector, LeavesTheFirstWordsToTheRuntimesTextureWidths) {
  Builder b;
  const Value x = b.input("x", DType::Int32, {5});
  UniformInjector uniforms(webgl::target());
  uniforms.read("a", x);
  uniforms.write("y", x);
  EXPECT_THAT(uniforms.declarations(),
              ContainsRegex("a_width_bits;\\s+int y_width_bits;\\s+int a_pitch;\\s+int a_layer_bits;"));
  EXPECT_THAT(uniforms.words(), ElementsAre(2, 0));
}

TEST(UniformInjector, RefusesMoreTensorsThanAGpuCanBind) {
  Builder b;
  UniformInjector uniforms(webgl::target());
  for (size_t k = 0; k < kMostSources; ++k) uniforms.read(b.input("x", DType::Float32, {1}));
  EXPECT_THROW(uniforms.read(b.input("x", DType::Float32, {1})), Bug);
}

/// The shader for `count` columns of a matrix, from `start` on.
std::string slice_shader(const Shape& shape, const Dim& start, const Dim& count) {
  Builder b;
  const Expr formula = load(b.input("x", DType::Float32, shape), {coordinate(0), coordinate(1) + start});
  UniformInjector uniforms(webgl::target());
  return write_function({"element", formula, {shape[0], count}, {}}, webgl::target().language, uniforms);
}

size_t fetches_in(const std::string& shader) {
  size_t count = 0;
  for (size_t at = 0; (at = shader.find("tensor0(", at)) != std::string::npos; ++at) ++count;
  return count;
}

TEST(Formula, ServesAllSizes) {
  EXPECT_EQ(slice_shader({5, 64}, 8, 16), slice_shader({Dim::symbol("batch"), 200}, 100, 40));
}

TEST(Formula, FetchesOnceWhereItReadsAWholeQuad) {
  EXPECT_EQ(fetches_in(slice_shader({5, 64}, 8, 13)), 1);
  EXPECT_EQ(fetches_in(slice_shader({5, 64}, 9, 13)), 4);
}

}  // namespace
}  // namespace netkiln::gpu
