#include "backends/gpu/uniform_injector.hpp"

#include <algorithm>

#include "backends/common/storage.hpp"
#include "backends/common/template.hpp"
#include "backends/gpu/layout.hpp"
#include "backends/gpu/wide_integers.hpp"
#include "graph/ir/error.hpp"

namespace netkiln::gpu {

std::string_view template_named(const Target& target, std::string_view name) {
  return target.templates.at(std::string(name) + target.extension);
}

bool is_layered(Value tensor, const Target& target) {
  const Node* node = underlying(tensor)->producer;
  return target.has_layers && node != nullptr && (is_call(*node, "product") || is_call(*node, "depthwise"));
}

std::string UniformInjector::size(const std::string& name, const Dim& value) {
  invariant(std::ranges::count(word_names_, name) == 0, "two uniforms have one name");
  word_names_.push_back(name);
  words_.push_back(value);
  return "u." + name;
}

std::string UniformInjector::size(const Dim& value) {
  if (!unnamed_.contains(value)) unnamed_.emplace(value, size(fmt::format("size{}", unnamed_.size()), value));
  return unnamed_.at(value);
}

std::optional<std::string> UniformInjector::argument(const Expr& number) {
  // A bound beyond 32 bits stays a literal, which saturates.
  if (!arguments_.contains(number) || !constants_fit_32_bits(number)) return std::nullopt;
  const Expr bits = is_float(number->type) ? bit_cast(cast(number, DType::Float32), DType::Int32) : number;
  return size(fmt::format("number{}", words_.size()), static_cast<int32_t>(bits->constant.integer));
}

void UniformInjector::constant(const std::string& name, int64_t value) {
  const Language& language = target_.language;
  constants_ += fmt::format(fmt::runtime(language.constant), language.type(Word::Int, false), name, value) + '\n';
}

void UniformInjector::read(const std::string& name, Value tensor) {
  invariant(reads_.size() < kMostSources, "a shader reads too many tensors");
  read_names_.push_back(name);
  reads_.push_back(tensor);
  size(name + "_pitch", pitch_of(tensor->shape));
  if (target_.has_layers) size(name + "_layer_bits", is_layered(tensor, target_) ? 2 : 0);
}

std::string UniformInjector::read(Value tensor) {
  // Never a template's own name for it: a residual would then make a program of its own.
  for (size_t k = 0; k < reads_.size(); ++k) {
    if (reads_[k] == tensor && read_names_[k].starts_with("tensor")) return read_names_[k];
  }
  read(fmt::format("tensor{}", reads_.size()), tensor);
  return read_names_.back();
}

void UniformInjector::write(const std::string& name, Value tensor) {
  write_names_.push_back(name);
  writes_.push_back(tensor);
}

std::string UniformInjector::declarations() const {
  const Language& language = target_.language;
  std::string members;
  const auto add_member = [&](const std::string& name) {
    members += fmt::format(fmt::runtime(language.member), name) + '\n';
  };
  // The runtime chooses each texture's width, and puts that before the plan's words.
  if (target_.has_layers) {
    for (const auto* names : {&read_names_, &write_names_}) {
      for (const std::string& name : *names) add_member(name + "_width_bits");
    }
  }
  std::ranges::for_each(word_names_, add_member);

  const std::string halves(uses_halves_ ? template_named(target_, "halves") : "");
  std::string text =
      fill_template(template_named(target_, "common"), {{"members", members}, {"halves", halves}}) + constants_;
  size_t binding = 0;
  const auto declare = [&](std::string_view kind, const std::string& name, Value tensor) {
    Tags tags{{"name", name}, {"quad", std::string(language.type(stored_word_of(tensor->type), true))}};
    const std::string_view declaration = template_named(target_, kind);
    if (declaration.find("{{binding}}") != std::string_view::npos) tags["binding"] = std::to_string(binding++);
    text += '\n' + fill_template(declaration, tags);
  };
  for (size_t k = 0; k < reads_.size(); ++k) declare("read", read_names_[k], reads_[k]);
  for (size_t k = 0; k < writes_.size(); ++k) declare("write", write_names_[k], writes_[k]);
  return text;
}

}  // namespace netkiln::gpu
