#include "graph/import/ops/windows.hpp"

#include <fmt/ranges.h>

#include "graph/ir/limits.hpp"

namespace netkiln::importer {

Schema::AttributeRules window_attributes() {
  Schema::AttributeRules rules{{"auto_pad", {Kind::Text}}};
  for (const char* list : {"kernel_shape", "strides", "dilations", "pads"}) rules[list] = {Kind::Integers};
  return rules;
}

Sliding checked_window(const Ints& kernel, const Ints& strides, const Ints& dilations, const Ints& pads) {
  const size_t rank = kernel.size();
  const Window window{kernel, strides, dilations, to_shape(sublist(pads, 0, rank))};
  for (size_t axis = 0; axis < rank; ++axis) {
    require(kernel[axis] > 0, "the kernel's sizes must be positive, not {}", kernel);
    require(window.strides[axis] > 0, "the attribute 'strides' must be positive, not {}", window.strides);
    require(window.dilations[axis] > 0, "the attribute 'dilations' must be positive, not {}", window.dilations);
    require(pads[axis] >= 0 && pads[rank + axis] >= 0, "the attribute 'pads' cannot be negative, but is {}", pads);
    require(kernel[axis] <= limits::kSize && span_of(window, axis) + pads[axis] + pads[rank + axis] <= limits::kSize,
            "the window and its padding span more than {} positions", limits::kSize);
  }
  return {window, to_shape(sublist(pads, rank)), {}};
}

Sliding read_window(const Context& c, const Ints& kernel) {
  const size_t rank = kernel.size();
  return checked_window(kernel, c.integers("strides", rank, 1), c.integers("dilations", rank, 1),
                        c.integers("pads", 2 * rank, 0));
}

Sliding slide_window(const Context& c, const Shape& input, const Ints& kernel) {
  require(kernel.size() == input.size(), "the kernel has {} axes, but the input has {} spatial ones", kernel.size(),
          input.size());
  const Sliding sliding = read_window(c, kernel);
  return slid_over(c.b, sliding, input, c.choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", ""}),
                   c.flag("ceil_mode"));
}

Sliding slid_over(Builder& b, Sliding sliding, const Shape& input, std::string_view auto_pad, bool ceil_mode) {
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const Dim& size = input[axis];
    const int64_t stride = sliding.window.strides[axis];
    const int64_t span = span_of(sliding.window, axis);
    Dim& before = sliding.window.pads[axis];
    Dim& after = sliding.end_pads[axis];
    if (auto_pad.starts_with("SAME")) {
      const Dim& positions = sliding.output.emplace_back(ceil_div(size, stride));
      const Dim total = max((positions - 1) * stride + span - size, 0);
      before = auto_pad == "SAME_UPPER" ? floor_div(total, 2) : ceil_div(total, 2);
      after = total - before;
      continue;
    }
    if (auto_pad == "VALID") before = after = 0;
    const Dim slack = before + size + after - span;
    // With ceil_mode the last window may hang over the end, but not start in the padding there.
    const Dim positions =
        ceil_mode ? min(ceil_div(slack, stride) + 1, ceil_div(before + size, stride)) : floor_div(slack, stride) + 1;
    b.guard(is_at_most(min(size, 1), positions),
            fmt::format("the window spans {} positions, but spatial axis {} has only {} with its padding", span, axis,
                        before + size + after));
    sliding.output.push_back(positions);
  }
  return sliding;
}

}  // namespace netkiln::importer
