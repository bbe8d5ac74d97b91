#pragma once

#include "graph/import/context.hpp"

namespace netkiln::importer {

/// ONNX's LSTM, with these weights in place of its inputs W and R.
Values lstm_with(const Context& c, Value w, Value r);

}  // namespace netkiln::importer
