#pragma once

#include "backends/common/kernel_name_injector.hpp"
#include "backends/gpu/uniform_injector.hpp"

namespace netkiln::gpu {

/// Computes a tensor, or only some of its rows.
Launch map_launch(const Target& target, Value output, const Expr& formula, const Dim& first_row, const Dim& rows);
Launch map_launch(const Target& target, Value output, const Expr& formula);

/// Launches that are repeated, where a shader would have to read what it writes.
struct Repetition {
  Dim times;
  Dim time;  ///< A symbol that counts up to `times`.
  std::vector<Launch> body;
};

/// How a node is run: its launches, and then any repeated ones.
struct Work {
  std::vector<Launch> launches;
  std::optional<Repetition> repetition;
};

/// For a Map, a Call, or a Recurrent that has its scratch tensors.
Work work_of(const Node& node, const Target& target);

/// Fills a launch's template. Returns the position of its program in `programs`.
size_t add_program(const Launch& launch, const Target& target, UniformInjector& uniforms, KernelNameInjector& programs);

/// A copy of a Recurrent, with the further outputs that its steps work in. Returns the usual two.
Values with_scratch(Builder& b, const Node& node);
Work recurrence_of(const Node& node, const Target& target);
/// For the Call that sorted_rows() makes.
Work sorting_of(const Node& node, const Target& target);

}  // namespace netkiln::gpu
