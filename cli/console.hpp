#pragma once

#include <string>
#include <string_view>

namespace netkiln {

/// Spells out control characters, so that a name from a model can't steer the terminal or start a line.
std::string printable(std::string_view text);

/// To standard error, after the program's name. Only line breaks and printable text get through.
void print_error(std::string_view message);

/// One line on standard error that says what is going on, if that is a terminal. It is erased at the end.
class Progress {
 public:
  explicit Progress(bool wanted);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();
  void show(std::string_view activity) const;

 private:
  bool visible_;
};

}  // namespace netkiln
