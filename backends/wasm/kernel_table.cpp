#include "backends/wasm/kernel_table.hpp"

namespace netkiln::wasm {

const KernelDescription& describe_kernel(const std::string& name) {
  static const std::vector<std::pair<std::string, Role>> kCell{{"gated_hidden", Role::Cell}, {"update", Role::Cell}};
  static const std::pair<std::string, Role> kZeroPoint{"zero_point", Role::Integer};
  static const std::map<std::string, KernelDescription> kKernels{
      {"attention", {.formulas = {{"score", Role::Score}, {"first_key", Role::PerQuery}, {"end_key", Role::PerQuery}}}},
      {"byte_conv", {.names_element = true, .is_quantised = true, .formulas = {kZeroPoint}}},
      {"byte_depthwise", {.is_quantised = true, .formulas = {kZeroPoint}}},
      {"byte_gemm", {.names_element = true, .is_quantised = true, .formulas = {kZeroPoint}}},
      {"byte_gemm_of_formula", {.is_quantised = true, .formulas = {kZeroPoint, {"left", Role::Row}}}},
      {"conv_direct", {.names_element = true}},
      {"conv_gather", {.names_element = true}},
      {"depthwise", {}},
      {"eigen_gemm", {.uses_eigen = true}},
      {"eigen_recurrent", {.takes_epilogue = false, .uses_eigen = true, .formulas = kCell}},
      {"expand_depthwise", {.names_element = true, .formulas = {{"expansion", Role::Expansion}}}},
      {"fourier", {.takes_epilogue = false}},
      {"gemm", {.names_element = true}},
      {"nibble_gemm", {}},
      {"normalize", {}},
      {"pool", {}},
      {"prefix", {.takes_epilogue = false}},
      {"recurrent", {.takes_epilogue = false, .names_element = true, .formulas = kCell}},
      {"reduce", {}},
      {"scatter", {.takes_epilogue = false}},
      {"softmax", {.takes_epilogue = false}},
      {"sort", {.takes_epilogue = false}},
      {"sparse_gemm", {}},
      {"stored_gemm", {.formulas = {{"weights", Role::Weights}}}},
      {"suppress", {.takes_epilogue = false}},
      {"top_k", {.takes_epilogue = false}},
      {"wide_nibble_gemm", {}},
      {"winograd", {.names_element = true}},
      {"winograd_weights", {.takes_epilogue = false}},
  };
  return kKernels.at(name);
}

}  // namespace netkiln::wasm
