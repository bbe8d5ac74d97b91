#pragma once

#include <map>

#include "backends/common/artifact.hpp"
#include "backends/common/kernel_arguments.hpp"
#include "backends/gpu/language.hpp"
#include "graph/build/rewriter.hpp"

namespace netkiln::gpu {

using Templates = std::map<std::string_view, std::string_view>;

/// One draw or dispatch. Target describes how its parts reach the template.
struct Launch {
  Call call;
  Values operands;
  Expr formula;  ///< A Map's body, or an epilogue.
  Values outputs;
};

/// What tells WebGL from WebGPU.
///
/// A Call's kernel is the name of a template. Its operands are the template's tensors `a`, `b`, `c` and `d`, its
/// formulas become functions, and its epilogue the function `finish`. Its sizes are members of the uniform block `u`.
/// The size `count` is the number of fragments or workgroups to launch.
struct Target {
  std::string name;
  std::string extension;  ///< Of the templates.
  Language language;
  const Templates& templates;
  /// Whether the kernels `product` and `depthwise` write every fourth row to the same layer of an array texture.
  bool has_layers;
  /// Whether a texture or buffer can hold only floats, or only integers.
  bool has_typed_memory;
  /// Up to so many rows, tile() has a kernel that multiplies each by itself. It gets a row through the formula
  /// `row_quad`, if the product has one, and then needs no operand `a`.
  int64_t few_rows;
  /// The `count` for a Map that computes so many quads.
  Dim (*map_count)(const Dim& quads);
  /// Adds to a `product` or `depthwise` its `count`, and any constants that shape its tiles. Where the best kernel
  /// depends on the sizes of a run, it gives several launches, of which all but one have a `count` of 0.
  std::vector<Launch> (*tile)(Launch launch);
  /// Replaces an Attention by a kernel, or returns nothing. May be null.
  Values (*own_attention)(Rewriter& b, const Node& node);
  /// Replaces any other node by a kernel that only this target has, or returns nothing. May be null.
  Values (*own_kernel)(Rewriter& b, const Node& node);
};

bool is_call(const Node& node, std::string_view kernel);

/// Each reason why compile() would refuse an optimised graph.
std::vector<std::string> lacks(const Graph& graph);

Artifact compile(Graph graph, const BackendOptions& options, const Target& target);

}  // namespace netkiln::gpu
