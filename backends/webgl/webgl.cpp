#include "backends/webgl/webgl.hpp"

#include "backends/gpu/layout.hpp"

namespace netkiln {

const gpu::Templates& webgl_templates();

namespace webgl {
namespace {

constexpr gpu::Language kGlsl{
    .scalars = {"float", "int", "uint"},
    .quads = {"vec4", "ivec4", "uvec4"},
    .suffixes = {"", "", "u"},
    .constant = "const {0} {1} = {2};",
    .value = "{0} {1} = {2};",
    .variable = "{0} {1} = {2};",
    .member = "int {0};",
    .parameter = "{0} {1}",
    .function = "{0} {1}({2})",
    .choose = "{0} != 0 ? {1} : {2}",
    .choose_lanes = "choose({0}, {1}, {2})",
    .compare_lanes = {"equal({0}, {1})", "lessThan({0}, {1})", "lessThanEqual({0}, {1})"},
    .float_to_bits = "floatBitsToUint({0})",
    .bits_to_float = "uintBitsToFloat({0})",
    .round_to_even = "roundEven",
};

/// A fragment computes one quad of four rows, and writes them to four layers.
std::vector<gpu::Launch> tile(gpu::Launch launch) {
  Call& call = launch.call;
  if (call.kernel == "product") {
    call.constants.insert(call.constants.end(), {{"BATCHED", size_named(call, "batches") == 1 ? 0 : 1},
                                                 {"RAGGED", gpu::fills_quads(size_named(call, "depth")) ? 0 : 1}});
  }
  call.sizes.emplace_back("count", ceil_div(size_named(call, "rows"), 4) * size_named(call, "pitch"));
  return {launch};
}

}  // namespace

const gpu::Target& target() {
  static const gpu::Target webgl{.name = "webgl",
                                 .extension = ".frag",
                                 .language = kGlsl,
                                 .templates = webgl_templates(),
                                 .has_layers = true,
                                 .has_typed_memory = true,
                                 .few_rows = 0,
                                 .map_count = [](const Dim& quads) { return quads; },
                                 .tile = tile,
                                 .own_attention = nullptr,
                                 .own_kernel = nullptr};
  return webgl;
}

}  // namespace webgl
}  // namespace netkiln
