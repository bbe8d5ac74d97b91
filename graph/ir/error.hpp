#pragma once

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace netkiln {

/// Something the user can act on: a bad model, a missing file, a failing toolchain.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Shapes that don't fit an operator. In a branch, that matters only to the runs that take it.
class Unfit : public Error {
 public:
  using Error::Error;
};

/// A broken invariant of the compiler itself.
class Bug : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw Error(fmt::format(message, std::forward<Args>(args)...));
}

template <class... Args>
void require(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) refuse(message, std::forward<Args>(args)...);
}

template <class... Args>
void require_fit(bool condition, fmt::format_string<Args...> message, Args&&... args) {
  if (!condition) throw Unfit(fmt::format(message, std::forward<Args>(args)...));
}

inline void invariant(bool condition, const char* what) {
  if (!condition) throw Bug(what);
}

}  // namespace netkiln
