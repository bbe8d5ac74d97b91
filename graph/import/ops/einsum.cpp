// Einsum: the operands are contracted from left to right, each pair as one batched MatMul.

#include <algorithm>
#include <cctype>

#include "graph/import/operators.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

/// One character for each axis. The axes of an ellipsis are digits, counted from its end, so that they broadcast.
using Labels = std::string;

bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

/// Those of `labels` that are in `other`, or those that are not, each once.
Labels filtered(const Labels& labels, const Labels& other, bool inside) {
  Labels kept;
  for (const char label : labels) {
    if (has(other, label) == inside && !has(kept, label)) kept += label;
  }
  return kept;
}

Labels ellipsis_labels(size_t count) {
  Labels labels;
  while (count-- > 0) labels += static_cast<char>('0' + count);
  return labels;
}

Labels parse_term(const std::string& term, size_t ellipsis_axes) {
  const size_t dots = term.find("...");
  const Labels before = term.substr(0, dots);
  const Labels after = dots == Labels::npos ? "" : term.substr(dots + 3);
  const auto is_letter = [](unsigned char label) { return std::isalpha(label) != 0; };
  require(std::ranges::all_of(before + after, is_letter), "the term '{}' may hold only letters and one '...'", term);
  return before + ellipsis_labels(dots == Labels::npos ? 0 : ellipsis_axes) + after;
}

struct Operand {
  Value value;
  Labels labels;
};

class Contraction {
 public:
  explicit Contraction(const Context& c) : b_(c.b) {
    std::string equation = c.get<std::string>("equation");
    std::erase(equation, ' ');
    const size_t arrow = equation.find("->");
    const std::string terms = equation.substr(0, arrow) + ",";
    require(std::cmp_equal(std::ranges::count(terms, ','), c.items().size()),
            "the equation '{}' doesn't have {} operands", equation, c.items().size());
    size_t start = 0;
    size_t ellipsis_axes = 0;
    for (const Value x : c.inputs()) {
      const std::string term = terms.substr(start, terms.find(',', start) - start);
      start += term.size() + 1;
      const size_t unnamed = x->rank() - std::min(x->rank(), parse_term(term, 0).size());
      ellipsis_axes = std::max(ellipsis_axes, unnamed);
      add_operand({x, parse_term(term, unnamed)}, term);
    }
    output_ = arrow == Labels::npos ? ellipsis_labels(ellipsis_axes) + single_letters()
                                    : parse_term(equation.substr(arrow + 2), ellipsis_axes);
    require(filtered(output_, labels_from(0), true) == output_,
            "the output of '{}' repeats a letter, or has one that no operand has", equation);
  }

  Value result() const {
    Operand total = summed(operands_[0], output_ + labels_from(1));
    for (size_t k = 1; k < operands_.size(); ++k) {
      const Labels needed = output_ + labels_from(k + 1);
      total = multiplied(total, summed(operands_[k], needed + total.labels), needed);
    }
    return arranged(total, output_);
  }

 private:
  void add_operand(const Operand& operand, const std::string& term) {
    const Shape& shape = operand.value->shape;
    require(operand.labels.size() == shape.size(), "the term '{}' doesn't fit shape {}", term, to_string(shape));
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      Dim& size = sizes_.try_emplace(operand.labels[axis], 1).first->second;
      size = broadcast_shapes(b_, {size}, {shape[axis]})[0];
    }
    operands_.push_back(operand);
  }

  Labels labels_from(size_t first) const {
    Labels labels;
    for (const Operand& operand : sublist(operands_, first)) labels += operand.labels;
    return labels;
  }

  /// The output of an equation without an arrow.
  Labels single_letters() const {
    Labels letters;
    for (const auto& [label, size] : sizes_) {
      if (label >= 'A' && std::ranges::count(labels_from(0), label) == 1) letters += label;
    }
    return letters;
  }

  Shape shape_of(const Labels& labels) const {
    Shape shape;
    for (const char label : labels) shape.push_back(sizes_.at(label));
    return shape;
  }

  /// In a Map with the axes `labels`. This transposes, broadcasts, and takes the diagonal of a repeated label.
  Expr element(const Operand& operand, const Labels& labels) const {
    Index index;
    for (const char label : operand.labels) {
      const Dim& size = operand.value->shape[index.size()];
      index.push_back(coordinate(labels.find(label)) * (size == sizes_.at(label) ? 1 : 1 - is_equal(size, 1)));
    }
    return load(operand.value, index);
  }

  Value arranged(const Operand& operand, const Labels& labels) const {
    return b_.map(shape_of(labels), element(operand, labels));
  }

  Operand summed(const Operand& operand, const Labels& needed) const {
    const Labels labels = filtered(operand.labels, "", false);
    Axes axes = axis_range(0, labels.size());
    std::erase_if(axes, [&](size_t axis) { return has(needed, labels[axis]); });
    return {reduce(b_, arranged(operand, labels), Op::Add, axes, false), filtered(labels, needed, true)};
  }

  Operand multiplied(const Operand& left, const Operand& right, const Labels& needed) const {
    const Labels shared = filtered(left.labels, right.labels, true);
    const Labels batch = filtered(shared, needed, true);
    const Labels inner = filtered(shared, needed, false);
    const Labels rows = filtered(left.labels, shared, false);
    const Labels columns = filtered(right.labels, shared, false);
    const Labels labels = batch + rows + columns;
    if (inner.empty()) return {b_.map(shape_of(labels), element(left, labels) * element(right, labels)), labels};
    const auto matrices = [&](const Operand& operand, const Labels& first, const Labels& second) {
      const Shape shape = joined<Dim>({shape_of(batch), {product(shape_of(first)), product(shape_of(second))}});
      return b_.reshape(arranged(operand, batch + first + second), shape);
    };
    const Value products = b_.matmul(matrices(left, rows, inner), matrices(right, inner, columns));
    return {b_.reshape(cast(b_, products, left.value->type), shape_of(labels)), labels};
  }

  Builder& b_;
  std::vector<Operand> operands_;
  std::map<char, Dim> sizes_;
  Labels output_;
};

}  // namespace

void add_einsum(OperatorTable& table) {
  table.add("Einsum", [](Context& c) { return Contraction(c).result(); });
}

}  // namespace netkiln::importer
