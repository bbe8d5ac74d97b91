// Quantised weights whose parameters don't fit are refused by name.

#include "tests/unit/import/support.hpp"

namespace netkiln {
namespace {

std::string ones(std::string_view name, std::string_view type, int rows, int columns) {
  return fmt::format(R"({{"name": "{}", "type": "{}", "dims": [{}, {}], "data": [{}1]}},)", name, type, rows, columns,
                     repeated("1, ", rows * columns - 1));
}

class Quantised : public WithFiles {
 protected:
  std::string refusal_with(std::string_view op, std::string_view inputs, std::string_view attributes,
                           std::string constants) const {
    constants.pop_back();
    const std::string node = fmt::format(R"({{"op": "{}", "inputs": [{}], "outputs": ["y"], "attributes": {{{}}}}})",
                                         op, inputs, attributes);
    return refusal_of(graph(node, "[1, 32]", constants));
  }
};

TEST_F(Quantised, BlocksOfDequantizeLinear) {
  const auto message = [&](int block, const std::string& scales, const std::string& zeros) {
    return refusal_with("DequantizeLinear", R"("q", "s", "z")", fmt::format(R"("block_size": {})", block),
                        ones("q", "int4", 2, 32) + scales + zeros);
  };
  const std::string scales = ones("s", "float32", 2, 2);
  const std::string zeros = ones("z", "int4", 2, 2);
  EXPECT_EQ(message(16, scales, zeros), "(accepted)");
  EXPECT_THAT(message(8, scales, zeros), AllOf(HasSubstr("block_size of 8"), HasSubstr("must have shape [2, 4]")));
  EXPECT_THAT(message(-1, scales, zeros), HasSubstr("'block_size' must be from 1"));
  EXPECT_THAT(message(16, ones("s", "float32", 1, 1), zeros), HasSubstr("'x_scale' ('s') must have shape [2, 2]"));
  EXPECT_THAT(message(16, scales, ones("z", "int4", 2, 3)), HasSubstr("'x_zero_point' ('z') must have shape [2, 2]"));
  EXPECT_THAT(message(16, scales, ones("z", "int8", 2, 2)), HasSubstr("different types, int4 and int8"));
}

TEST_F(Quantised, BlocksOfMatMulNBits) {
  const auto message = [&](int block, const std::string& scales, const std::string& zeros) {
    return refusal_with("com.microsoft.MatMulNBits", R"("x", "q", "s", "z")",
                        fmt::format(R"("K": 32, "N": 3, "block_size": {})", block),
                        ones("q", "uint8", 3, 16) + scales + zeros);
  };
  const std::string scales = ones("s", "float32", 3, 2);
  const std::string zeros = ones("z", "uint8", 3, 1);
  EXPECT_EQ(message(16, scales, zeros), "(accepted)");
  EXPECT_THAT(message(64, scales, zeros), HasSubstr("block_size of 64, its input 'B' ('q') must have 3 rows of 32"));
  EXPECT_THAT(message(32, scales, zeros), HasSubstr("'scales' ('s') must have 3 rows of 1"));
  EXPECT_THAT(message(16, ones("s", "int32", 3, 2), zeros), HasSubstr("'scales' ('s') must be float32 or float16"));
  EXPECT_THAT(message(16, scales, ones("z", "uint8", 3, 2)), HasSubstr("'zero_points' ('z') must have 3 rows of 1"));
  EXPECT_THAT(message(16, scales, ones("z", "int8", 3, 1)), HasSubstr("'zero_points' ('z') must be uint8"));
}

TEST_F(Quantised, PackedTypesAreOnlyForWeights) {
  EXPECT_THAT(
      refusal_with("QuantizeLinear", R"("x", "s", "z")", "", ones("s", "float32", 1, 1) + ones("z", "uint4", 1, 1)),
      HasSubstr("'y_zero_point' ('z') is uint4, which is supported only for weights"));
  EXPECT_THAT(refusal_with("Neg", R"("w")", "", ones("w", "bfloat16", 1, 1)), HasSubstr("('w') is bfloat16"));
  EXPECT_THAT(refusal_with("Neg", R"("w")", "", R"({"name": "w", "type": "int4", "data": [8]},)"),
              HasSubstr("8 doesn't fit int4"));
}

}  // namespace
}  // namespace netkiln
