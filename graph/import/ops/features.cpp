// What a classical pipeline does to its features before a model, and to its labels after.

#include <algorithm>
#include <map>

#include "graph/import/ops/classical.hpp"
#include "graph/import/ops/common.hpp"

namespace netkiln::importer {
namespace {

/// In a Map like input 0: the feature's own value from a list, or the only one.
Expr per_feature(const Context& c, const Tensor& list, std::string_view name) {
  const Value x = c.input_of_rank_at_least(0, 1);
  return along_axis(c.b, c.b.constant(list), x->rank() - 1, x->shape.back(), fmt::format("the attribute '{}'", name));
}

Tensor list_of(DType type, const Reals& values) { return Tensor::of_reals(type, {std::ssize(values)}, values); }
Tensor list_of(DType type, const Ints& values) { return Tensor::of_integers(type, {std::ssize(values)}, values); }

Expr real_element(const Context& c) {
  return is_float(c.input(0)->type) ? element_of(c.input(0)) : cast(element_of(c.input(0)), DType::Float32);
}

Value scaler(Context& c) {
  const Expr x = real_element(c);
  const auto factor = [&](const char* name, double fallback) {
    return per_feature(c, list_of(x->type, c.get<Reals>(name, {fallback})), name);
  };
  return c.b.map(c.input(0)->shape, cast((x - factor("offset", 0)) * factor("scale", 1), DType::Float32));
}

Value imputer(Context& c) {
  const Expr x = element_of(c.input(0));
  if (!is_float(x->type)) {
    const Expr imputed = per_feature(c, list_of(x->type, c.get<Ints>("imputed_value_int64s")), "imputed_value_int64s");
    return c.b.map(c.input(0)->shape, select(equal(x, c.integer("replaced_value_int64")), imputed, x));
  }
  const double replaced = c.real("replaced_value_float");
  const Expr imputed = per_feature(c, list_of(x->type, c.get<Reals>("imputed_value_floats")), "imputed_value_floats");
  return c.b.map(c.input(0)->shape,
                 select(std::isnan(replaced) ? unary(Op::IsNan, x) : equal(x, replaced), imputed, x));
}

/// As in ONNX Runtime, MAX is the largest value and not the largest magnitude. A row whose norm is 0 stays as it is.
Value normalizer(Context& c) {
  const Value rows = samples_of(c);
  const Expr x = element_of(rows);
  const std::string kind = c.choice("norm", {"MAX", "L1", "L2"});
  const Value terms = c.b.map(rows->shape, kind == "MAX" ? x : kind == "L1" ? unary(Op::Abs, x) : x * x);
  const Expr total = broadcast_element(c.b.reduce(terms, {kind == "MAX" ? Op::Max : Op::Add, 1, 2}), rows->shape);
  const Expr y = select(equal(total, 0), x, x / (kind == "L2" ? unary(Op::Sqrt, total) : total));
  return c.b.reshape(c.b.map(rows->shape, cast(y, DType::Float32)), c.input(0)->shape);
}

Value one_hot_encoder(Context& c) {
  require(c.has("cats_int64s"), "categories that are strings are not supported");
  const Value x = c.input(0);
  // GPUs lack int64, so it is used only where the categories need it.
  const Ints listed = c.get<Ints>("cats_int64s");
  const bool are_small =
      std::ranges::all_of(listed, [](int64_t value) { return value > INT32_MIN && value < INT32_MAX; });
  const DType type = are_small && x->type != DType::Int64 ? DType::Int32 : DType::Int64;
  const Value categories = c.b.constant(list_of(type, listed));
  const Expr is_hot = equal(cast(element_of(x), type), load(categories, {coordinate(x->rank())}));
  const Value y = c.b.map(joined({x->shape, categories->shape}), cast(is_hot, DType::Float32));
  if (!c.flag("zeros")) {
    const Value found = c.b.reduce(y, {Op::Add, x->rank(), y->rank()});
    c.b.check(c.b.map(found->shape, equal(element_of(found), 0)), "a value is none of the categories");
  }
  return y;
}

/// The keys or the values of a mapping.
using Column = std::variant<Tensor, Names>;

int64_t length_of(const Column& column) {
  return std::visit([](const auto& list) { return static_cast<int64_t>(list.size()); }, column);
}

/// For each element of `x`, the position of the last key that equals it, or the number of keys. NaN equals NaN.
Value search(Builder& b, Value x, const Tensor& keys) {
  const DType type = keys.type();
  const auto compare = [&](Op op, Scalar first, Scalar second) {
    return apply(op, type, DType::Bool, std::array{first, second}).integer != 0;
  };
  const auto is_less = [&](Scalar first, Scalar second) { return compare(Op::Less, first, second); };
  std::map<Scalar, int64_t, decltype(is_less)> positions(is_less);
  int64_t of_nan = keys.size();
  for (int64_t k = 0; k < keys.size(); ++k)
    (compare(Op::Equal, keys.get(k), keys.get(k)) ? positions[keys.get(k)] : of_nan) = k;

  Expr found = keys.size();
  if (const int64_t count = std::ssize(positions); count > 0) {
    Tensor sorted(type, {count});
    Ints order;
    for (const auto& [key, position] : positions) {
      sorted.set(std::ssize(order), key);
      order.push_back(position);
    }
    const Value table = b.constant(sorted);
    Expr at = 0;
    for (int64_t left = count; left > 1; left -= left / 2)
      at = select(load(table, {at + left / 2}) <= element_of(x), at + left / 2, at);
    found =
        select(equal(load(table, {at}), element_of(x)), load(b.constant(list_of(DType::Int32, order)), {at}), found);
  }
  return b.map(x->shape, is_float(type) ? select(unary(Op::IsNan, element_of(x)), of_nan, found) : found);
}

/// Input 0 through a mapping. `values` has one more than `keys`, for what is none of those.
Items mapped(const Context& c, const Column& keys, const Column& values) {
  Builder& b = c.b;
  const Item& x = c.items()[0];
  require(length_of(values) == length_of(keys) + 1, "it has {} keys, but {} values", length_of(keys),
          length_of(values) - 1);
  const auto* names = std::get_if<Names>(&keys);
  require(names != nullptr ? x.texts != nullptr : x.texts == nullptr && std::get<Tensor>(keys).type() == x.value->type,
          "its keys have another type than its input");
  Expr position;
  if (names == nullptr) {
    position = element_of(search(b, x.value, std::get<Tensor>(keys)));
  } else {
    std::map<std::string_view, int64_t> known;
    for (int64_t k = 0; k < std::ssize(*names); ++k) known[(*names)[k]] = k;
    Ints of_text;
    for (const std::string& text : *x.texts)
      of_text.push_back(known.contains(text) ? known.at(text) : std::ssize(*names));
    position = load(b.constant(list_of(DType::Int32, of_text)), {element_of(x.value)});
  }
  const auto* texts = std::get_if<Names>(&values);
  Item y = texts != nullptr ? item_of(b, {{std::ssize(*texts)}, *texts}) : Item{b.constant(std::get<Tensor>(values))};
  y.value = b.map(x.value->shape, load(y.value, {position}));
  return {y};
}

Column with_default(const Context& c, Column values) {
  if (auto* names = std::get_if<Names>(&values)) {
    names->push_back(c.get<std::string>("default_string"));
    return values;
  }
  const Tensor& given = std::get<Tensor>(values);
  Tensor fallback = is_float(given.type()) ? list_of(DType::Float64, Reals{c.real("default_float", -0.0)})
                                           : list_of(DType::Int64, Ints{c.integer("default_int64")});
  fallback = c.get<Tensor>("default_tensor", fallback).converted(given.type());
  require(fallback.size() == 1, "the attribute 'default_tensor' must have one element");
  Tensor all(given.type(), {given.size() + 1});
  std::ranges::copy(given.bytes(), all.bytes().begin());
  all.set(given.size(), fallback.get(0));
  return all;
}

/// From strings to integers or back, whichever the input has.
Items either_way(const Context& c, const Names& names, const Ints& numbers) {
  const Column integers = list_of(DType::Int64, numbers);
  return c.items()[0].texts != nullptr ? mapped(c, names, with_default(c, integers))
                                       : mapped(c, integers, with_default(c, names));
}

Items label_encoder(Context& c) {
  if (c.has("classes_strings")) {
    Ints positions(c.get<Names>("classes_strings").size());
    std::iota(positions.begin(), positions.end(), 0);
    return either_way(c, c.get<Names>("classes_strings"), positions);
  }
  const auto column = [&](const std::string& name) -> Column {
    if (c.has(name + "_tensor")) return c.get<Tensor>(name + "_tensor");
    if (c.has(name + "_floats")) return list_of(DType::Float32, c.get<Reals>(name + "_floats"));
    if (c.has(name + "_int64s")) return list_of(DType::Int64, c.get<Ints>(name + "_int64s"));
    return c.get<Names>(name + "_strings");
  };
  return mapped(c, column("keys"), with_default(c, column("values")));
}

Value array_feature_extractor(Context& c) {
  const Value x = c.input_of_rank_at_least(0, 1);
  const Value indices = c.b.reshape(c.input(1), {c.input(1)->size()});
  return c.apply("Gather", {x->rank() == 1 ? unsqueeze(c.b, x, 0) : x, indices}, {{"axis", int64_t{-1}}});
}

/// Each input is cropped or padded to its number of features.
Value feature_vectorizer(Context& c) {
  const Ints widths = c.integers("inputdimensions", c.items().size(), 0);
  Values parts;
  for (size_t k = 0; k < widths.size(); ++k) {
    const Value x = cast(c.b, c.input_of_rank_at_least(k, 1), DType::Float32);
    const Value rows = x->rank() == 1 ? unsqueeze(c.b, x, 0) : c.b.reshape(x, {x->shape[0], product(x->shape, 1)});
    parts.push_back(
        pad_to(c.b, rows, {0, 0}, {rows->shape[0], c.has("inputdimensions") ? widths[k] : rows->shape[1]}, 0));
  }
  return c.b.concat(parts, 1);
}

Items zip_map(Context& c) {
  const Classes classes(c, "classlabels_int64s");
  const Value rows = samples_of(c);
  return {{.value = with_shape(c.b, rows, {rows->shape[0], classes.count()}, "the input"),
           .keys = std::make_shared<std::variant<Names, Ints>>(classes.labels())}};
}

}  // namespace

void add_features(OperatorTable& table) {
  table.add(classical("Scaler"), scaler);
  table.add(classical("Imputer"), imputer);
  table.add(classical("Normalizer"), normalizer);
  table.add(classical("Binarizer"), [](Context& c) {
    return c.b.map(c.input(0)->shape, cast(real_element(c) > c.real("threshold"), c.input(0)->type));
  });
  table.add(classical("OneHotEncoder"), one_hot_encoder);
  table.add(classical("LabelEncoder"), label_encoder);
  table.add(classical("CategoryMapper"),
            [](Context& c) { return either_way(c, c.get<Names>("cats_strings"), c.get<Ints>("cats_int64s")); });
  table.add(classical("ArrayFeatureExtractor"), array_feature_extractor);
  table.add(classical("FeatureVectorizer"), feature_vectorizer);
  table.add(classical("ZipMap"), zip_map);
}

}  // namespace netkiln::importer
