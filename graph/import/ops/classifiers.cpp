// Linear models and support vector machines.

#include "graph/import/ops/classical.hpp"
#include "graph/import/ops/common.hpp"
#include "graph/import/ops/windows.hpp"
#include "graph/ir/limits.hpp"

namespace netkiln::importer {
namespace {

/// An attribute that has `rows` lists of one weight for each feature, as [features, rows].
Value weights_for(const Context& c, Value x, const std::string& name, int64_t rows) {
  require(rows > 0, "the attribute '{}' has no rows", name);
  const int64_t features = std::ssize(reals_of(c, name)) / rows;
  c.b.unify(x->shape[1], features, "the input's features and those that the model expects");
  return transpose(c.b, table_of(c, name, x->type, {rows, features}), {1, 0});
}

Value linear_scores(const Context& c, int64_t count) {
  const Value x = samples_of(c);
  const Value intercepts = reals_of(c, "intercepts").empty() ? nullptr : table_of(c, "intercepts", x->type, {count});
  return add_bias(c.b, c.b.matmul(x, weights_for(c, x, "coefficients", count)), intercepts);
}

Value finished(const Context& c, Value scores) {
  return cast(c.b, transformed_scores(c.b, scores, post_transform(c)), DType::Float32);
}

Items linear_classifier(Context& c) {
  const Classes classes(c, "classlabels_ints");
  const int64_t intercepts = std::ssize(reals_of(c, "intercepts"));
  const Dim features = samples_of(c)->shape[1];
  const bool has_one_row =
      classes.count() == 2 && (intercepts == 1 || (intercepts == 0 && features == reals_of(c, "coefficients").size()));
  const Value scores = has_one_row ? with_complement(c.b, linear_scores(c, 1), 0) : linear_scores(c, classes.count());
  return {classes.best(c, scores), {finished(c, scores)}};
}

/// How alike each sample is to each column of `vectors`.
Value kernel_values(const Context& c, Value x, Value vectors) {
  Builder& b = c.b;
  const std::string kind = c.choice("kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  Reals parameters = c.get<Reals>("kernel_params", {});
  parameters.resize(3);
  const double gamma = parameters[0];
  const Shape shape{x->shape[0], vectors->shape[1]};
  if (kind == "RBF") {
    // Expanding the square into a product would cancel most digits where the features are large.
    const Expr difference = load(x, {coordinate(0), counter(0)}) - load(vectors, {counter(0), coordinate(1)});
    return b.map(shape, unary(Op::Exp, fold(Op::Add, 0, vectors->shape[0], difference * difference) * -gamma));
  }
  const Value products = b.matmul(x, vectors);
  if (kind == "LINEAR") return products;
  const Expr inner = element_of(products) * gamma + parameters[1];
  return b.map(shape, kind == "POLY" ? binary(Op::Pow, inner, parameters[2]) : unary(Op::Tanh, inner));
}

Value first_rho(const Context& c, DType type) {
  const Reals rho = reals_of(c, "rho");
  require(!rho.empty(), "the attribute 'rho' is missing");
  return c.b.map({}, typed(rho[0], type));
}

Value svm_regressor(Context& c) {
  Builder& b = c.b;
  const Value x = samples_of(c);
  const int64_t count = c.integer("n_supports");
  const Value sums = count == 0 ? b.matmul(x, weights_for(c, x, "coefficients", 1))
                                : b.matmul(kernel_values(c, x, weights_for(c, x, "support_vectors", count)),
                                           table_of(c, "coefficients", x->type, {count, 1}));
  const Value scores = binary(b, Op::Add, sums, first_rho(c, x->type));
  return c.flag("one_class") ? b.map(scores->shape, select(element_of(scores) > 0, 1.0, -1.0)) : finished(c, scores);
}

/// The classes meet in pairs, ordered by their first class and then by their second.
class Pairs {
 public:
  Pairs(Builder& b, int64_t classes) : classes_(classes) {
    checked_size(DType::Int32, {classes, classes});
    Ints firsts, seconds;
    for (int64_t first = 0; first < classes; ++first) {
      for (int64_t second = first + 1; second < classes; ++second) {
        firsts.push_back(first);
        seconds.push_back(second);
      }
    }
    firsts_ = b.constant(Tensor::of_integers(DType::Int32, {count()}, firsts));
    seconds_ = b.constant(Tensor::of_integers(DType::Int32, {count()}, seconds));
  }

  int64_t count() const { return classes_ * (classes_ - 1) / 2; }
  Expr first(const Expr& pair) const { return load(firsts_, {pair}); }
  Expr second(const Expr& pair) const { return load(seconds_, {pair}); }

  /// From `shares` [samples, pairs] of each pair's first class, [samples, classes, classes] of each against each.
  Value against_each(Builder& b, Value shares) const {
    const Expr low = min(coordinate(1), coordinate(2));
    const Expr high = max(coordinate(1), coordinate(2));
    const Expr share =
        load(shares, {coordinate(0), clamp_index(low * (2 * classes_ - 3 - low) / 2 + high - 1, count())});
    return b.map({shares->shape[0], classes_, classes_},
                 select(equal(low, high), 0, select(coordinate(1) < coordinate(2), share, 1 - share)));
  }

 private:
  int64_t classes_;
  Value firsts_, seconds_;
};

/// [samples, pairs], positive where a pair's first class wins.
Value pair_scores(const Context& c, Value x, const Pairs& pairs, const Ints& counts) {
  Builder& b = c.b;
  const int64_t classes = std::ssize(counts);
  Ints starts{0};
  for (const int64_t count : counts) {
    require(count >= 0 && count <= limits::kSize, "a class cannot have {} vectors", count);
    starts.push_back(starts.back() + count);
  }
  const Value kernel = kernel_values(c, x, weights_for(c, x, "support_vectors", starts.back()));
  // A vector has a coefficient for each class other than its own.
  const Value coefficients = transpose(b, table_of(c, "coefficients", x->type, {classes - 1, starts.back()}), {1, 0});
  const Value bounds = b.constant(Tensor::of_integers(DType::Int32, {classes + 1}, starts));
  const Expr start = load(bounds, {coordinate(1)});
  const Expr vector = min(start + counter(0), starts.back() - 1);
  const Expr term = load(kernel, {coordinate(0), vector}) * load(coefficients, {vector, coordinate(2)});
  const Value sums =
      b.map({x->shape[0], classes, classes - 1}, fold(Op::Add, 0, load(bounds, {coordinate(1) + 1}) - start, term));
  const Expr first = pairs.first(coordinate(1));
  const Expr second = pairs.second(coordinate(1));
  const Expr rho = load(table_of(c, "rho", x->type, {pairs.count()}), {coordinate(1)});
  return b.map({x->shape[0], pairs.count()},
               load(sums, {coordinate(0), first, second - 1}) + load(sums, {coordinate(0), second, first}) + rho);
}

/// One trip of the loop below, from (trip, p, done) to (go on, p, done). It improves one class's probability.
void couple_one_class(Scope& scope, Value outer_q) {
  Builder& b = scope.b();
  const Dim& classes = outer_q->shape[1];
  const Shape shape{outer_q->shape[0], classes};
  const Value trip = b.input("", DType::Int64, {});
  const Value p = b.input("", outer_q->type, shape);
  const Value was_done = b.input("", DType::Bool, {shape[0]});
  const Value q = scope.capture(outer_q);

  const Expr sample = coordinate(0);
  const Expr which = cast(element_of(trip), DType::Int32) % classes;
  const Value qp = b.map(
      shape, fold(Op::Add, 0, classes, load(q, {sample, counter(0), coordinate(1)}) * load(p, {sample, counter(0)})));
  const Expr pqp = element_of(
      b.map({shape[0]}, fold(Op::Add, 0, classes, load(p, {sample, counter(0)}) * load(qp, {sample, counter(0)}))));
  const Expr error = fold(Op::Max, 0, classes, unary(Op::Abs, load(qp, {sample, counter(0)}) - pqp));
  const Value done =
      b.map({shape[0]}, element_of(was_done) | (equal(which, 0) & ~(error >= 0.005 / typed(classes, p->type))));
  const Expr change = select(element_of(done), 0, (pqp - load(qp, {sample, which})) / load(q, {sample, which, which}));

  b.output("", DType::Bool, reduce(b, b.map(done->shape, ~element_of(done)), Op::Max, {0}, false));
  b.output("", p->type, b.map(shape, (element_of(p) + select(equal(coordinate(1), which), change, 0)) / (1 + change)));
  b.output("", DType::Bool, done);
}

/// Wu, Lin and Weng's second method of coupling, with the stopping rule of libsvm. That stops early enough to matter.
Value coupled_probabilities(const Context& c, Value r) {
  constexpr int64_t kMostRounds = 100;
  Builder& b = c.b;
  const Dim& classes = r->shape[1];
  const Shape shape{r->shape[0], classes};
  const Index at = coordinates(r->shape);
  const Expr loss = load(r, {at[0], counter(0), at[1]});
  const Expr diagonal = load(b.map(shape, fold(Op::Add, 0, classes, loss * loss)), {at[0], at[1]});
  const Value q =
      b.map(r->shape, select(equal(at[1], at[2]), diagonal, -element_of(r) * load(r, {at[0], at[2], at[1]})));

  Scope::Built body = c.scope().build_subgraph([&](Scope& inner) { couple_one_class(inner, q); });
  const Values start{b.map(shape, 1 / typed(classes, r->type)), b.map({shape[0]}, typed(0, DType::Bool))};
  const Loop loop{classes * kMostRounds, start.size(), std::make_shared<Graph>(std::move(body.graph))};
  return b.add(loop, joined({start, body.captured}), {}, {{r->type, shape}, {DType::Bool, {shape[0]}}})[0];
}

Items svm_classifier(Context& c) {
  Builder& b = c.b;
  const Value x = samples_of(c);
  const Classes classes(c, "classlabels_ints");
  const Ints counts = c.get<Ints>("vectors_per_class", {});
  if (std::ranges::all_of(counts, [](int64_t count) { return count == 0; })) {
    const Value scores =
        binary(b, Op::Add, b.matmul(x, weights_for(c, x, "coefficients", classes.count())), first_rho(c, x->type));
    return {classes.best(c, scores), {finished(c, scores)}};
  }
  require(std::ssize(counts) == classes.count() && counts.size() > 1, "it has {} classes, but vectors for {}",
          classes.count(), counts.size());

  const Pairs pairs(b, classes.count());
  const Value scores = pair_scores(c, x, pairs, counts);
  const Value wins = pairs.against_each(b, b.map(scores->shape, cast(element_of(scores) > 0, DType::Int32)));
  const Item labels = classes.best(c, reduce(b, wins, Op::Add, {2}, false));
  if (reals_of(c, "prob_a").empty())
    return {labels, {finished(c, pairs.count() == 1 ? with_complement(b, scores, 0) : scores)}};

  const auto of_pair = [&](const char* name) {
    return load(table_of(c, name, x->type, {pairs.count()}), {coordinate(1)});
  };
  const Expr share =
      clamp(unary(Op::Sigmoid, -(element_of(scores) * of_pair("prob_a") + of_pair("prob_b"))), 1e-7, 1 - 1e-7);
  return {labels, {finished(c, coupled_probabilities(c, pairs.against_each(b, b.map(scores->shape, share))))}};
}

}  // namespace

void add_classifiers(OperatorTable& table) {
  table.add(classical("LinearRegressor"),
            [](Context& c) { return finished(c, linear_scores(c, c.positive("targets"))); });
  table.add(classical("LinearClassifier"), linear_classifier);
  table.add(classical("SVMRegressor"), svm_regressor);
  table.add(classical("SVMClassifier"), svm_classifier);
}

}  // namespace netkiln::importer
