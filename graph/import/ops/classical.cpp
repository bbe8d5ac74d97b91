#include "graph/import/ops/classical.hpp"

#include <numbers>

#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

/// The inverse of the normal distribution, by Winitzki's approximation of erf's. ONNX's own results come from it.
Expr probit(const Expr& p) {
  constexpr double kShape = 0.147;
  const Expr x = p * 2 - 1;
  const Expr log = unary(Op::Log, (1 - x) * (1 + x));
  const Expr middle = log * 0.5 + 2 / (std::numbers::pi * kShape);
  const Expr magnitude = unary(Op::Sqrt, max(unary(Op::Sqrt, middle * middle - log / kShape) - middle, 0) * 2);
  return select(x < 0, -magnitude, magnitude);
}

}  // namespace

Value samples_of(const Context& c) {
  const Value x = c.input_of_rank_at_least(0, 1);
  require_fit(x->rank() <= 2, "its input must have rank 1 or 2, but has shape {}", to_string(x->shape));
  return cast(c.b, x->rank() == 1 ? unsqueeze(c.b, x, 0) : x, is_float(x->type) ? x->type : DType::Float32);
}

Reals reals_of(const Context& c, const std::string& name) {
  const std::string twin = name + "_as_tensor";
  if (!c.has(twin) && !c.has(name)) return {};
  const Attribute& given = c.node().attributes.at(c.has(twin) ? twin : name);
  if (const auto* listed = std::get_if<Reals>(&given)) return *listed;
  const auto& tensor = std::get<Tensor>(given);
  Reals values(tensor.size());
  for (int64_t k = 0; k < tensor.size(); ++k) values[k] = tensor.real(k);
  return values;
}

Value table_of(const Context& c, const std::string& name, DType type, const Ints& dims) {
  const Reals values = reals_of(c, name);
  require(std::ssize(values) == checked_size(type, dims), "the attribute '{}' must have {} values, not {}", name,
          checked_size(type, dims), values.size());
  return c.b.constant(Tensor::of_reals(type, dims, values));
}

std::string post_transform(const Context& c) {
  return c.choice("post_transform", {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Value transformed_scores(Builder& b, Value scores, const std::string& transform) {
  const Expr score = element_of(scores);
  if (transform == "LOGISTIC") return b.map(scores->shape, unary(Op::Sigmoid, score));
  if (transform == "PROBIT") return b.map(scores->shape, probit(score));
  if (transform == "SOFTMAX") return b.softmax(scores, {1});
  if (transform == "NONE") return scores;
  // SOFTMAX_ZERO leaves out the scores that are 0.
  const Expr counts = unary(Op::Abs, score) > 1e-7;
  const Value peaks = b.reduce(scores, {Op::Max, 1, 2});
  const Value powers =
      b.map(scores->shape, select(counts, unary(Op::Exp, score - broadcast_element(peaks, scores->shape)), 0));
  const Expr sum = broadcast_element(b.reduce(powers, {Op::Add, 1, 2}), scores->shape);
  return b.map(scores->shape, select(sum > 0, element_of(powers) / sum, 1 / typed(scores->shape[1], scores->type)));
}

Value with_complement(Builder& b, Value scores, double total) {
  const Expr score = load(scores, {coordinate(0), 0});
  return b.map({scores->shape[0], 2}, select(coordinate(1) < 1, total - score, score));
}

Classes::Classes(const Context& c, std::string_view integers) : labels_(c.get<Names>("classlabels_strings", {})) {
  if (count() == 0) labels_ = c.get<Ints>(integers, {});
  require(count() > 0, "it needs the attribute 'classlabels_strings' or '{}'", integers);
}

int64_t Classes::count() const {
  return std::visit([](const auto& labels) { return std::ssize(labels); }, labels_);
}

Item Classes::best(const Context& c, Value scores) const {
  require(scores->shape[1] == count(), "it has {} classes, but {} scores", count(), scores->shape[1]);
  const auto* names = std::get_if<Names>(&labels_);
  Item item = names != nullptr
                  ? item_of(c.b, {{count()}, *names})
                  : Item{c.b.constant(Tensor::of_integers(DType::Int64, {count()}, std::get<Ints>(labels_)))};
  const Value positions = c.apply("ArgMax", {scores}, {{"axis", int64_t{1}}, {"keepdims", int64_t{0}}});
  item.value = c.b.map(positions->shape, load(item.value, {cast(element_of(positions), DType::Int32)}));
  return item;
}

}  // namespace netkiln::importer
