#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// A case is a folder with model.onnx or model.json, test_data_set_N/{input,output}_K.pb, and perhaps data.json.

namespace netkiln::reference {

using Path = std::filesystem::path;

enum class Verdict : uint8_t { Passed, PassedWithConstants, Refused, Wrong, Crashed };
std::string_view name_of(Verdict verdict);

struct Outcome {
  Verdict verdict;
  std::string detail;
};

/// The folder itself if it is a case, or else the cases below it, in order.
std::vector<Path> find_cases(const Path& folder);
/// A model that is refused gets a second try, with the inputs that data.json lists as `constants` bound.
Outcome run_case(const Path& folder, bool through_json);

}  // namespace netkiln::reference
