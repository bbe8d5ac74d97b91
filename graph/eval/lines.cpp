// The primitives that work along one axis.

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "graph/eval/scope.hpp"

namespace netkiln::eval {
namespace {

using Line = std::vector<Scalar>;

int64_t count(const Ints& dims, size_t first, size_t last) { return product(to_shape(dims), first, last).value(); }

/// Replaces each line of `x` along axes `first` to `last` by what `change` makes of it.
Tensor change_lines(const Tensor& x, size_t first, size_t last, Tensor result,
                    const std::function<void(Line&)>& change) {
  if (result.size() == 0) return result;
  const int64_t length = count(x.dims(), first, last);
  const int64_t inner = count(x.dims(), last, SIZE_MAX);
  const int64_t lines = count(x.dims(), 0, first) * inner;
  Line line;
  for (int64_t l = 0; l < lines; ++l) {
    line.resize(length);
    for (int64_t k = 0; k < length; ++k) line[k] = x.get((l / inner * length + k) * inner + l % inner);
    change(line);
    const int64_t kept = std::ssize(line);
    for (int64_t k = 0; k < kept; ++k) result.set((l / inner * kept + k) * inner + l % inner, line[k]);
  }
  return result;
}

Tensor change_lines(const Tensor& x, size_t axis, const std::function<void(Line&)>& change) {
  return change_lines(x, axis, axis + 1, Tensor(x.type(), x.dims()), change);
}

/// Turns the line into its running totals, and returns the last.
Scalar accumulate(Line& line, Op combine, DType type) {
  const DType wide = is_float(type) ? DType::Float64 : type;
  Scalar total = identity_of(combine, type);
  for (Scalar& value : line) value = total = apply(combine, wide, wide, std::array{total, value});
  return total;
}

double sum_of(const Line& line, const std::function<double(double)>& term) {
  double sum = 0;
  for (const Scalar value : line) sum += term(value.real);
  return sum;
}

bool overlaps(const Tensor& boxes, int64_t a, int64_t b, float threshold) {
  const auto at = [&](int64_t box, int k) { return static_cast<float>(boxes.real(box * 4 + k)); };
  const auto area = [&](int64_t box) { return (at(box, 2) - at(box, 0)) * (at(box, 3) - at(box, 1)); };
  const auto shared = [&](int k) { return std::min(at(a, k + 2), at(b, k + 2)) - std::max(at(a, k), at(b, k)); };
  if (shared(0) <= 0 || shared(1) <= 0) return false;
  const float intersection = shared(0) * shared(1);
  return intersection / (area(a) + area(b) - intersection) > threshold;
}

}  // namespace

Tensor concat(const Concat& concat, const std::vector<Tensor>& parts, const Ints& dims) {
  Tensor result(parts[0].type(), dims);
  if (result.size() == 0) return result;
  const int64_t rows = count(dims, 0, concat.axis);
  auto next = result.bytes().begin();
  for (int64_t row = 0; row < rows; ++row) {
    for (const Tensor& part : parts) {
      const size_t length = part.bytes().size() / rows;
      next = std::ranges::copy(part.bytes().subspan(row * length, length), next).out;
    }
  }
  return result;
}

Tensor reduce(const Reduce& reduce, const Tensor& x, const Ints& dims) {
  return change_lines(x, reduce.first, reduce.last, Tensor(x.type(), dims),
                      [&](Line& line) { line = {accumulate(line, reduce.combine, x.type())}; });
}

Tensor prefix(const Prefix& prefix, const Tensor& x) {
  return change_lines(x, prefix.axis, [&](Line& line) { accumulate(line, prefix.combine, x.type()); });
}

Tensor softmax(const Softmax& softmax, const Tensor& x) {
  return change_lines(x, softmax.axis, [&](Line& line) {
    double peak = -HUGE_VAL;
    for (const Scalar value : line) peak = std::max(peak, value.real);
    const double sum = sum_of(line, [&](double value) { return std::exp(value - peak); });
    for (Scalar& value : line) {
      value.real = softmax.log ? value.real - peak - std::log(sum) : std::exp(value.real - peak) / sum;
    }
  });
}

Tensor normalize(const Normalize& normalize, const Tensor& x) {
  return change_lines(x, normalize.axis, [&](Line& line) {
    const auto length = static_cast<double>(line.size());
    const double mean = normalize.kind == Normalize::Kind::Standard ? sum_of(line, std::identity{}) / length : 0;
    const double squares = sum_of(line, [&](double value) { return (value - mean) * (value - mean); });
    const double divisor = normalize.kind == Normalize::Kind::Length ? std::sqrt(squares) + normalize.epsilon
                                                                     : std::sqrt(squares / length + normalize.epsilon);
    for (Scalar& value : line) value.real = (value.real - mean) / divisor;
  });
}

Tensor scatter(const Scatter& scatter, const Tensor& data, const Tensor& rows, const Tensor& updates) {
  Tensor result(data.type(), data.dims());
  std::ranges::copy(data.bytes(), result.bytes().begin());
  const int64_t columns = data.dims()[1];
  for (int64_t i = 0; i < updates.size(); ++i) {
    const int64_t row = rows.integer(i / columns);
    if (row < 0 || row >= data.dims()[0]) continue;
    const int64_t target = row * columns + i % columns;
    const std::array both{result.get(target), updates.get(i)};
    result.set(target, scatter.combine ? apply(*scatter.combine, data.type(), data.type(), both) : both[1]);
  }
  return result;
}

Tensor top_k(const TopK& top_k, const Tensor& x, const Ints& dims) {
  const auto less = [&](Scalar a, Scalar b) {
    if (is_float(x.type()) && std::isnan(b.real)) return !std::isnan(a.real);
    return apply(Op::Less, x.type(), DType::Bool, std::array{a, b}).integer != 0;
  };
  return change_lines(x, 1, 2, Tensor(DType::Int32, dims), [&](Line& line) {
    Ints order(line.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(
        order, [&](int64_t a, int64_t b) { return top_k.largest ? less(line[b], line[a]) : less(line[a], line[b]); });
    line.resize(dims[1]);
    for (size_t k = 0; k < line.size(); ++k) line[k].integer = order[k];
  });
}

std::vector<Tensor> suppress(const std::vector<Tensor>& operands) {
  const Tensor& scores = operands[1];
  const int64_t classes = scores.dims()[1];
  const int64_t length = scores.dims()[2];
  const auto overlap = static_cast<float>(operands[3].real(0));
  Tensor all_kept(DType::Int32, scores.dims());
  Tensor counts(DType::Int32, {scores.dims()[0], classes});
  for (int64_t group = 0; group < counts.size(); ++group) {
    const auto score = [&](int64_t box) { return scores.real(group * length + box); };
    Ints candidates;
    for (int64_t box = 0; box < length; ++box) {
      if (!std::isnan(score(box)) && !(score(box) <= operands[4].real(0))) candidates.push_back(box);
    }
    std::ranges::stable_sort(candidates, std::greater{}, score);
    const int64_t first = group / classes * length;
    Ints kept;
    for (const int64_t box : candidates) {
      if (std::ssize(kept) >= operands[2].integer(0)) break;
      if (std::ranges::any_of(
              kept, [&](int64_t better) { return overlaps(operands[0], first + better, first + box, overlap); }))
        continue;
      all_kept.set(group * length + std::ssize(kept), {box});
      kept.push_back(box);
    }
    counts.set(group, {std::ssize(kept)});
  }
  return {all_kept, counts};
}

}  // namespace netkiln::eval
