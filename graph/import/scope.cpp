#include "graph/import/scope.hpp"

#include <algorithm>

#include "graph/build/stored_weights.hpp"
#include "graph/import/errors.hpp"
#include "graph/import/limits.hpp"
#include "graph/import/operators.hpp"

namespace netkiln::importer {
namespace {

constexpr int kAttempts = 16;
constexpr int64_t kUnrolledNodes = 4096;
/// Branches and loop bodies are lowered more than once, so nesting them multiplies the work.
constexpr int64_t kLoweredNodes = 2 * limits::kNodes;

/// The share of that work that one node may take with its subgraphs, so that a small model is refused quickly.
int64_t work_allowed_for(const SourceNode& node) {
  int64_t nodes = 0;
  for (std::vector<SourceGraph*> pending = node.subgraphs(); !pending.empty();) {
    const SourceGraph& graph = *pending.back();
    pending.pop_back();
    nodes += std::ssize(graph.nodes);
    for (const SourceNode& inner : graph.nodes) std::ranges::copy(inner.subgraphs(), std::back_inserter(pending));
  }
  return 8 * kUnrolledNodes + 64 * nodes;
}

/// The next combination of answers, depth first. False when there is none.
bool advance(std::vector<bool>& choices) {
  while (!choices.empty() && choices.back()) choices.pop_back();
  if (!choices.empty()) choices.back() = true;
  return !choices.empty();
}

}  // namespace

Scope::Built Scope::build(Shared& shared, Scope* parent, int opset, const Body& body) {
  std::exception_ptr first_error;
  std::vector<bool> choices;
  for (int attempt = 1;; ++attempt) {
    Work work{.shared = &shared, .is_subgraph = parent != nullptr, .choices = choices};
    Scope scope(work, parent, opset);
    if (parent != nullptr) {
      scope.labels_nodes_ = parent->labels_nodes_;
      work.builder.set_origins(parent->b().origins());
    }
    try {
      body(scope);
      return {std::move(work.builder).finish(), work.captured, work.warnings};
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
    }
    choices = work.choices;
    if (attempt == kAttempts || !advance(choices)) std::rethrow_exception(first_error);
  }
}

Scope::Built Scope::build_model(int opset, const Body& body, NamedSizes* sizes) {
  Shared shared{.sizes = sizes};
  return build(shared, nullptr, opset, body);
}

Scope::Built Scope::build_subgraph(const Body& body) { return build(*work_->shared, this, opset_, body); }

void Scope::warn(const std::string& message) {
  if (std::ranges::count(work_->warnings, message) == 0) work_->warnings.push_back(message);
}

Namesakes* Scope::learner() const {
  NamedSizes* sizes = work_->shared->sizes;
  return sizes != nullptr && sizes->is_trial ? &sizes->everywhere : nullptr;
}

Items Scope::lower_branch(const SourceGraph& branch) {
  NamedSizes* sizes = work_->shared->sizes;
  if (learner() != nullptr) {
    const Namesakes outside = sizes->everywhere;
    try {
      const Items outputs = lower(branch, {});
      sizes->in_branches.insert_or_assign(&branch, std::exchange(sizes->everywhere, outside));
      return outputs;
    } catch (const Error&) {
      sizes->everywhere = outside;
      throw;
    }
  }
  if (sizes != nullptr && sizes->in_branches.contains(&branch)) {
    const Namesakes& own = sizes->in_branches.at(&branch);
    for (const auto& [one, other] : work_->branch_sizes.emplace(sizes->everywhere).merge_as_in(own, own)) {
      b().guard(is_equal(one, other), fmt::format("in this branch, the inputs' sizes called {} must be equal", one));
    }
  }
  return lower(branch, {});
}

void Scope::join_branches(const SourceGraph& first, const SourceGraph& second) {
  if (learner() == nullptr) return;
  const auto& branches = work_->shared->sizes->in_branches;
  learner()->merge_as_in(branches.at(&first), branches.at(&second));
}

Dim Scope::combine_sizes(const Dim& condition) {
  Namesakes* namesakes = learner();
  if (namesakes == nullptr) return condition;
  namesakes->learn(condition, /*is_guard=*/false);
  return namesakes->merged(condition);
}

/// The outputs get the merged sizes, or those of a deep network would grow into ever longer formulas.
void Scope::learn_from_guards(Namesakes& namesakes, Items& outputs) {
  while (work_->guards_learnt < b().guards().size()) {
    namesakes.learn(b().guards()[work_->guards_learnt++].condition, /*is_guard=*/true);
  }
  for (Item& output : outputs) {
    if (output.value == nullptr) continue;
    Shape shape = output.value->shape;
    for (Dim& size : shape) size = namesakes.merged(size);
    output.value = b().reshape(output.value, shape);
  }
}

Value Scope::seed() {
  if (seed_ != nullptr || parent_ == nullptr) return seed_;
  const Value outer = parent_->seed();
  return outer == nullptr || parent_->work_ == work_ ? outer : capture(outer);
}

void Scope::set_seed(Value seed) { seed_ = seed; }

bool Scope::choose() {
  if (work_->choices_made == work_->choices.size()) work_->choices.push_back(false);
  return work_->choices[work_->choices_made++];
}

bool Scope::may_unroll(int64_t nodes) {
  if (nodes > kUnrolledNodes - work_->shared->unrolled) return false;
  work_->shared->unrolled += nodes;
  return true;
}

Value Scope::capture(Value outer) {
  Value& copy = work_->copies[outer];
  if (copy != nullptr) return copy;
  // What is known stays known inside.
  if (outer->constant) return copy = b().constant(*outer->constant);
  Shape shape = outer->shape;
  std::vector<Expr> elements = outer->symbolic;
  if (const auto& sizes = work_->branch_sizes) {
    for (Dim& size : shape) size = sizes->merged(size);
    for (Expr& element : elements) {
      const auto size = is_float(element->type) ? std::nullopt : as_dim(element);
      if (size) element = typed(sizes->merged(*size), element->type);
    }
  }
  if (outer->is_known()) return copy = b().from_elements(outer->shape, outer->type, elements);
  if (const Expr formula = stored_formula(outer)) return copy = stored_weights(b(), outer->shape, formula);
  work_->captured.push_back(outer);
  return copy = b().reshape(b().input("", outer->type, outer->shape), shape);
}

Item Scope::capture(Item outer) {
  if (outer.value != nullptr) outer.value = capture(outer.value);
  if (!outer.sequence) return outer;
  if (auto* stack = std::get_if<Stack>(&*outer.sequence)) {
    stack->elements = capture(stack->elements);
    stack->sizes = capture(stack->sizes);
  } else {
    for (Value& element : std::get<Values>(*outer.sequence)) element = capture(element);
  }
  return outer;
}

Item Scope::find(const std::string& name) {
  if (name.empty()) return {};
  if (const auto found = names_.find(name); found != names_.end()) {
    if (const auto* other = std::get_if<Unsupported>(&found->second)) {
      refuse("'{}' has {}, which is not supported", name, other->what);
    }
    return std::get<Item>(found->second);
  }
  require(parent_ != nullptr, "'{}' is not defined", name);
  const Item item = parent_->find(name);
  return parent_->work_ == work_ ? item : capture(item);
}

void Scope::lower_node(const SourceNode& node) {
  int64_t& lowered = work_->shared->lowered;
  const int64_t before = ++lowered;
  require(before <= kLoweredNodes, "branches and loops are nested too deeply to work out their shapes");
  Namesakes* namesakes = learner();
  require(namesakes == nullptr || work_->is_subgraph || namesakes->any_apart(), "the trial has nothing left to learn");
  Items inputs;
  for (const std::string& name : node.inputs) inputs.push_back(find(name));
  Items outputs = lower_operator(*this, node, inputs);
  if (namesakes != nullptr) learn_from_guards(*namesakes, outputs);
  if (lowered - before > work_allowed_for(node)) lowered = kLoweredNodes;
  for (size_t k = 0; k < node.outputs.size(); ++k) {
    if (node.outputs[k].empty()) continue;
    if (k >= outputs.size() || !outputs[k]) {
      names_[node.outputs[k]] = Unsupported{fmt::format("the value of output {} of {}", k, node.label())};
      continue;
    }
    // Bodies that ONNX writes aren't a model's own tensors, and may split axes.
    const size_t rank = labels_nodes_ && outputs[k].value != nullptr ? outputs[k].value->rank() : 0;
    require(rank <= limits::kRank, "its result has {} axes, over the limit of {}", rank, limits::kRank);
    names_[node.outputs[k]] = outputs[k];
  }
}

Items Scope::lower_here(const SourceGraph& graph, const Items& inputs) {
  require(inputs.size() == graph.inputs.size(), "its subgraph has {} inputs, but is given {}", graph.inputs.size(),
          inputs.size());
  for (size_t k = 0; k < inputs.size(); ++k) names_[graph.inputs[k].name] = inputs[k];
  for (const auto& [name, content] : graph.constants) {
    if (const auto* tensor = std::get_if<Tensor>(&content)) {
      names_[name] = Item{b().constant(*tensor), tensor->type() == DType::Float16};
    } else if (const auto* weights = std::get_if<PackedWeights>(&content)) {
      names_[name] = Item{.value = weights->widened(b()), .packed = weights->type};
    } else if (const auto* texts = std::get_if<Texts>(&content)) {
      names_[name] = item_of(b(), *texts);
    } else {
      names_[name] = std::get<Unsupported>(content);
    }
  }
  const std::vector<std::string> outer_origins = b().origins();
  for (const SourceNode& node : graph.nodes) {
    const std::string label = labels_nodes_ ? node.label() : fmt::format("{} in its definition", node.op);
    if (labels_nodes_) b().set_origins({label});
    within(label, [&] { lower_node(node); });
    Tensor::unload_all();
  }
  b().set_origins(outer_origins);
  Items outputs;
  for (const SourcePort& output : graph.outputs) {
    const Item& item = outputs.emplace_back(find(output.name));
    if (item.packed != nullptr) refuse("'{}' is {}, which an output cannot be", output.name, item.type_name());
  }
  return outputs;
}

Items Scope::lower(const SourceGraph& graph, const Items& inputs) {
  Scope inner(*work_, this, opset_);
  inner.labels_nodes_ = labels_nodes_;
  return inner.lower_here(graph, inputs);
}

Items Scope::lower_body(const SourceGraph& body, int opset) {
  Scope inner(*work_, this, opset);
  inner.labels_nodes_ = false;
  return inner.lower_here(body, {});
}

}  // namespace netkiln::importer
