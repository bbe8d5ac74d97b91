#pragma once

#include "backends/wasm/windows.hpp"

namespace netkiln::wasm {

/// One for each size of patch that suits the convolution. See templates/wasm/lib/winograd.hpp.
std::vector<Candidate> winograd_candidates(const DenseConv& conv);

}  // namespace netkiln::wasm
