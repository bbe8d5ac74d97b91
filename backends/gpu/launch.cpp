#include "backends/gpu/launch.hpp"

#include <algorithm>

#include "backends/gpu/formula.hpp"
#include "backends/gpu/lower.hpp"

namespace netkiln::gpu {

Launch map_launch(const Target& target, Value output, const Expr& formula, const Dim& first_row, const Dim& rows) {
  const Dim pitch = pitch_of(output->shape);
  const Call call{.kernel = "map",
                  .sizes = {{"pitch", pitch},
                            {"first", first_row * pitch},
                            {"quads", rows * pitch},
                            {"count", target.map_count(rows * pitch)}}};
  return {.call = call, .formula = formula, .outputs = {output}};
}

Launch map_launch(const Target& target, Value output, const Expr& formula) {
  return map_launch(target, output, formula, 0, rows_of(output->shape));
}

Work work_of(const Node& node, const Target& target) {
  const Value output = node.output();
  if (node.as<Map>() != nullptr) return {{map_launch(target, output, node.formula)}};
  if (node.as<Recurrent>() != nullptr) return recurrence_of(node, target);
  const Call& call = *node.as<Call>();
  const Value x = node.operands[0];
  if (call.kernel == "sort") return sorting_of(node, target);
  if (call.kernel == "reshape") {
    return {{map_launch(target, output, load(x, reshaped_index(x->shape, output->shape, coordinates(output->shape))))}};
  }
  if (call.kernel == "append") {
    const Dim earlier = rows_of(x->shape);
    return {{map_launch(target, output, call.formulas[0].second, earlier, rows_of(output->shape) - earlier)}};
  }
  const Launch launch{call, node.operands, node.formula, node.outputs};
  return {call.kernel == "product" || call.kernel == "depthwise" ? target.tile(launch) : std::vector{launch}};
}

size_t add_program(const Launch& launch, const Target& target, UniformInjector& uniforms,
                   KernelNameInjector& programs) {
  for (const auto& [name, value] : launch.call.constants) uniforms.constant(name, value);
  for (const auto& [name, size] : launch.call.sizes) uniforms.size(name, size);
  for (size_t k = 0; k < launch.operands.size(); ++k) uniforms.read({"abcd"[k]}, launch.operands[k]);
  for (size_t k = 0; k < launch.outputs.size(); ++k) uniforms.write({"yz"[k]}, launch.outputs[k]);

  const Value output = launch.outputs[0];
  std::string functions;
  const auto add_function = [&](const std::string& name, const Expr& formula, std::optional<DType> result_type) {
    const auto own = std::ranges::find(launch.call.shapes, name, &std::pair<std::string, Shape>::first);
    const Shape& shape = own != launch.call.shapes.end() ? own->second : output->shape;
    functions += '\n' + write_function({name, formula, shape, result_type}, target.language, uniforms);
  };
  for (const auto& [name, formula] : launch.call.formulas) add_function(name, formula, {});
  if (launch.operands.empty()) {
    add_function("element", launch.formula, {});
  } else {
    const DType type = product_type(launch.operands[0]->type);
    add_function("finish", launch.formula ? launch.formula : argument(0, type), type);
  }

  const std::string_view text = template_named(target, launch.call.kernel);
  Tags tags{{"declarations", uniforms.declarations() + functions}};
  for (const std::string part : {"window", "team", "floats", "by_rows"}) {
    if (text.find("{{" + part + "}}") != std::string_view::npos) tags[part] = template_named(target, part);
  }
  return programs.add(launch.call.kernel, text, tags);
}

}  // namespace netkiln::gpu
