#include "backends/wasm/kernels.hpp"

#include <fmt/ranges.h>

#include <algorithm>

#include "backends/common/kernel_arguments.hpp"
#include "backends/common/operation_count.hpp"
#include "backends/wasm/lambdas.hpp"
#include "graph/build/indexing.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::wasm {
namespace {

std::string_view kernel_template(const std::string& name) { return wasm_templates().at("kernels/" + name + ".cpp.in"); }

/// A Map as loops over fewer, longer axes.
struct Loops {
  Expr body;
  Shape extents;
  /// Whether some load jumps from lane to lane, as in a transpose.
  bool strided = false;
  /// Whether to run with the last two axes exchanged, which makes all loads contiguous.
  bool turned = false;
};

/// Merges each axis into the next wherever all loads step through both as through one.
Loops merged_loops(const Node& map, bool keep_rows) {
  Loops loops{map.formula, map.output()->shape};
  if (loops.extents.empty()) loops.extents = {1};
  const size_t rank = loops.extents.size();
  std::vector<Shape> steps;
  const Expr irregular = rewrite(map.formula, [&](const Expr& part) {
    const auto position =
        part->op == Op::Load ? as_affine(flat_position(part->operands, part->source->shape), rank) : std::nullopt;
    if (position) steps.push_back(position->steps);
    return position ? argument(static_cast<int>(steps.size()), part->type) : part;
  });
  Index index = coordinates(loops.extents);
  const Axes axes = spanning_axes(loops.extents);
  for (size_t k = 0; k + 1 < axes.size(); ++k) {
    const size_t outer = axes[k];
    const size_t inner = axes[k + 1];
    const auto continues = [&](const Shape& step) { return step[outer] == step[inner] * map.output()->shape[inner]; };
    if (depends_on(irregular, coordinate_bit(outer) | coordinate_bit(inner)) || !std::ranges::all_of(steps, continues))
      continue;
    if (keep_rows && inner == rank - 1) continue;
    loops.extents[inner] *= std::exchange(loops.extents[outer], 1);
    index[outer] = 0;
  }
  loops.body = at_index(map.formula, index);
  loops.strided =
      !axes.empty() && std::ranges::any_of(steps, [&](const Shape& step) { return step[axes.back()].highest() > 4; });
  const Axes merged = spanning_axes(loops.extents);
  // The turning kernel holds its formula four times, so it is for short ones.
  constexpr size_t kMostNodes = 24;
  const bool suits_turning = bytes_of(loops.body->type) == 4 && nodes_of(loops.body).size() <= kMostNodes;
  if (suits_turning && loops.strided && merged.size() > 1 && !depends_on(irregular, kLoadBit | kFoldBit)) {
    const size_t row_axis = merged[merged.size() - 2];
    loops.turned =
        std::ranges::all_of(steps, [&](const Shape& step) { return step[row_axis] == 0 || step[row_axis] == 1; });
  }
  return loops;
}

/// The Folds in which much of a term is the same for all columns, as where it samples a pixel's channels.
Exprs folds_of_rows(const Expr& body, size_t column_axis) {
  constexpr int kLeastSharedCost = 6, kCostOfLoad = 3;
  const uint64_t column = coordinate_bit(column_axis);
  const auto shared_cost = [&](const Expr& fold) {
    int cost = 0;
    for (const Expr& part : nodes_of(fold)) {
      if (part->operands.empty() || !depends_on(part, kCounterBits) || depends_on(part, column)) continue;
      cost += part->op == Op::Load ? kCostOfLoad : 1;
    }
    return cost;
  };
  Exprs folds = nodes_of(body);
  std::erase_if(folds, [&](const Expr& part) {
    if (part->op != Op::Fold || part->type == DType::Bool || depends_on(part, kCounterBits)) return true;
    return !depends_on(part, column) || depends_on(part->operands[0], column) || shared_cost(part) < kLeastSharedCost;
  });
  return folds;
}

}  // namespace

size_t KernelWriter::add(const std::string& name, const Tags& tags) {
  std::string_view text = kernel_template(name);
  while (text.starts_with("#include")) {
    includes_.emplace(text.substr(0, text.find('\n')));
    text.remove_prefix(text.find('\n') + 1);
  }
  return names_.add(name, wasm_templates().at("kernel.cpp.in"), {{"body", fill_template(text, tags)}});
}

Launch KernelWriter::write(const Node& node, const std::optional<Dim>& pitch) {
  return node.as<Map>() != nullptr ? write_map(node, pitch) : write_call(node, pitch);
}

bool KernelWriter::takes_pitch(const Node& node) {
  if (const auto* call = node.as<Call>()) return describe_kernel(call->kernel).takes_epilogue;
  return node.as<Map>() != nullptr && node.output()->shape.back().lowest() >= 4;
}

Launch KernelWriter::write_map(const Node& node, const std::optional<Dim>& pitch) {
  const Loops loops = merged_loops(node, pitch.has_value());
  Axes axes = spanning_axes(loops.extents);
  const auto take_axis = [&]() -> std::optional<size_t> {
    if (axes.empty()) return std::nullopt;
    const size_t axis = axes.back();
    axes.pop_back();
    return axis;
  };
  auto column_axis = take_axis();
  auto row_axis = take_axis();
  const bool turned = loops.turned;
  if (turned) std::swap(column_axis, row_axis);
  const Dim columns = column_axis ? loops.extents[*column_axis] : 1;
  const Dim rows = row_axis ? loops.extents[*row_axis] : 1;
  const Exprs folds = column_axis && columns.highest() > 4 ? folds_of_rows(loops.body, *column_axis) : Exprs{};
  // Narrow blocks let a transpose use the cache lines that it fetches again for the next rows.
  const int64_t block_columns = loops.strided && row_axis ? 64 : folds.empty() ? 4096 : 256;
  const int64_t block_rows = 4 * std::max<int64_t>(1024 / std::clamp<int64_t>(columns.highest(), 1, block_columns), 1);

  BufferInjector buffers;
  FormulaWriter writer(buffers, numbers_.of(node));
  writer.open(kCoordinateBits);
  writer.bind_coordinates(axes, loops.extents, "plane");
  writer.open(row_axis ? coordinate_bit(*row_axis) : 0);
  if (row_axis) writer.bind_coordinate(*row_axis, "row");
  std::vector<std::string> totals;
  for (const Expr& fold : folds) totals.push_back(writer.write_fold_of_row(fold, column_axis.value(), block_columns));
  writer.open(column_axis ? coordinate_bit(*column_axis) : 0);
  if (column_axis) writer.bind_lanes(*column_axis);
  for (size_t k = 0; k < folds.size(); ++k) writer.bind_elements(folds[k], totals[k]);
  Tags tags{{"value", writer.elements(loops.body)},   {"rows", buffers.size(rows)},
            {"columns", buffers.size(columns)},       {"pitch", buffers.size(pitch.value_or(turned ? rows : columns))},
            {"block_rows", buffers.size(block_rows)}, {"block_columns", buffers.size(block_columns)},
            {"out0", buffers.output(node.output())}};
  for (const char* scope : {"per_vector", "per_row", "per_plane", "setup"}) tags[scope] = writer.close();
  const Dim tiles =
      product(at_axes(loops.extents, axes)) * ceil_div(rows, block_rows) * ceil_div(columns, block_columns);
  return {add(turned ? "turned_map" : "map", tags), tiles, operation_count(node), buffers.arguments()};
}

Launch KernelWriter::write_call(const Node& node, const std::optional<Dim>& pitch) {
  const Call& call = *node.as<Call>();
  const KernelDescription& kernel = describe_kernel(call.kernel);
  invariant(kernel.takes_epilogue || !node.formula, "this kernel takes no epilogue");
  scratch_bytes_ = std::max(scratch_bytes_, call.scratch_bytes);
  uses_eigen_ = uses_eigen_ || kernel.uses_eigen;

  BufferInjector buffers;
  FormulaWriter writer(buffers, numbers_.of(node));
  if (kernel.is_quantised) writer.take_numbers_from_table();
  Tags tags;
  for (const auto& [name, size] : call.sizes) tags[name] = buffers.size(size);
  for (size_t k = 0; k < node.operands.size(); ++k) tags[fmt::format("in{}", k)] = buffers.input(node.operands[k]);
  if (kernel.takes_epilogue) {
    tags["output"] = write_output(writer, buffers, node.formula, node.output(), buffers.output(node.output()), pitch);
  } else {
    for (size_t k = 0; k < node.outputs.size(); ++k) tags[fmt::format("out{}", k)] = buffers.output(node.outputs[k]);
  }
  if (kernel.names_element) tags["element"] = element_type(node.operands[0]->type);
  for (const auto& [name, role] : kernel.formulas) {
    const auto formula = [&] {
      const Expr found = formula_named(call, name);
      invariant(static_cast<bool>(found), "a Call lacks a formula");
      return found;
    };
    const Shape& shape = node.output()->shape;
    switch (role) {
      case Role::Integer:
        tags[name] = as_dim(formula()) ? buffers.run_time_size(*as_dim(formula())) : writer.scalar(formula());
        break;
      case Role::Expansion: tags[name] = write_output(writer, buffers, formula(), node.output(), "expanded", {}); break;
      case Role::Score: tags[name] = write_score(writer, formula(), shape); break;
      case Role::PerQuery: tags[name] = write_per_query(writer, formula(), shape); break;
      case Role::Cell: tags[name] = write_cell(writer, call, name); break;
      case Role::Weights: tags[name] = write_weights(writer, formula()); break;
      case Role::Row:
        tags[name] = write_row(writer, formula(), shape, tags.at("depth"));
        tags[name + "_element"] = element_type(formula()->type);
        break;
    }
  }
  if (kernel.takes_epilogue || !kernel.formulas.empty()) tags["setup"] = writer.close();
  return {add(call.kernel, tags), call.tiles, call.operations, buffers.arguments()};
}

Launch KernelWriter::write_concat_part(const Node& concat, Value source, const Dim& start) {
  const size_t axis = concat.as<Concat>()->axis;
  const auto row_bytes = [&](Value value) { return product(value->shape, axis) * bytes_of(value->type); };
  BufferInjector buffers;
  const Tags tags{{"in0", buffers.input(source)},
                  {"out0", buffers.output(concat.output())},
                  {"start", buffers.run_time_size(start)},
                  {"length", buffers.size(row_bytes(source))},
                  {"pitch", buffers.run_time_size(row_bytes(concat.output()))}};
  return {add("concat", tags), product(source->shape, 0, axis), source->size(), buffers.arguments()};
}

std::string KernelWriter::module_source(uint32_t id) const {
  std::string sources;
  std::string names;
  for (const Kernel& kernel : kernels()) {
    sources += kernel.source + "\n";
    names += kernel.name + ",\n";
  }
  return fill_template(wasm_templates().at("module.cpp.in"),
                       {{"includes", fmt::format("{}", fmt::join(includes_, "\n"))},
                        {"kernels", sources},
                        {"names", names},
                        {"id", std::to_string(id)}});
}

}  // namespace netkiln::wasm
