#pragma once

#include <string_view>

#include "graph/ir/error.hpp"

namespace netkiln::importer {

/// Runs `work`, and puts the place in front of any error: a file's name, or a node's label.
template <class Work>
auto within(std::string_view place, const Work& work) {
  try {
    return work();
  } catch (const Unfit& error) {
    throw Unfit(fmt::format("{}: {}", place, error.what()));
  } catch (const Error& error) {
    refuse("{}: {}", place, error.what());
  }
}

}  // namespace netkiln::importer
