#pragma once

#include "backends/common/kernel_name_injector.hpp"
#include "backends/gpu/uniform_injector.hpp"

namespace netkiln::gpu {

/// One draw or dispatch. Target describes how its parts reach the template.
struct Launch {
  Call call;
  Values operands;
  Expr formula;  ///< A Map's body, or an epilogue.
  Values outputs;
};

/// Computes a tensor, or only some of its rows.
Launch map_launch(const Target& target, Value output, const Expr& formula, const Dim& first_row, const Dim& rows);
Launch map_launch(const Target& target, Value output, const Expr& formula);

/// The launch for a Map or Call.
Launch launch_of(const Node& node, const Target& target);

/// Fills a launch's template. Returns the position of its program in `programs`.
size_t add_program(const Launch& launch, const Target& target, UniformInjector& uniforms, KernelNameInjector& programs);

/// A Recurrent that is run as Maps, a few for each step in time.
struct Recurrence {
  Launch start;
  Dim times;
  Dim time;  ///< A symbol that counts up to `times`.
  std::vector<Launch> body;
};

/// A copy of a Recurrent, with the further outputs that its steps work in. Returns the usual two.
Values with_scratch(Builder& b, const Node& node);
Recurrence recurrence_of(const Node& node, const Target& target);

/// What to call a node in a message.
std::string origin_of(const Node& node);

}  // namespace netkiln::gpu
