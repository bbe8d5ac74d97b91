#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "backends/common/varying_numbers.hpp"
#include "backends/gpu/target.hpp"

namespace netkiln::gpu {

/// Collects the tensors and sizes that one shader needs, and declares them. Sizes are uniforms even when they are
/// static, so that steps which differ only in sizes share a program, and a new shape compiles nothing.
class UniformInjector {
 public:
  explicit UniformInjector(const Target& target, Numbers arguments = {})
      : target_(target), arguments_(std::move(arguments)) {}

  /// How the shader spells a size: `u.name`.
  std::string size(const std::string& name, const Dim& value);
  /// The same for a size without a name. Equal ones share a uniform.
  std::string size(const Dim& value);
  /// The uniform that holds the bits of a Constant, if that is one of the `arguments`.
  std::optional<std::string> argument(const Expr& number);
  /// A size that specialises the program.
  void constant(const std::string& name, int64_t value);

  /// Gives the shader the function `name(row, quad)`.
  void read(const std::string& name, Value tensor);
  /// The name of such a function, which is added if there is none yet.
  std::string read(Value tensor);
  /// Declares a tensor that the shader writes.
  void write(const std::string& name, Value tensor);

  /// Gives the shader the function `from_half`.
  void use_halves() { uses_halves_ = true; }

  /// The template `common`, and the declarations of everything above.
  std::string declarations() const;

  /// What the runtime hands to the shader, in order.
  const Shape& words() const { return words_; }
  const Values& reads() const { return reads_; }
  const Values& writes() const { return writes_; }

 private:
  const Target& target_;
  Numbers arguments_;
  Shape words_;
  Values reads_, writes_;
  std::vector<std::string> word_names_, read_names_, write_names_;
  std::unordered_map<Dim, std::string> unnamed_;
  std::string constants_;
  bool uses_halves_ = false;
};

/// The text of a target's template.
std::string_view template_named(const Target& target, std::string_view name);

/// Whether a tensor's rows are spread over four layers.
bool is_layered(Value tensor, const Target& target);

}  // namespace netkiln::gpu
