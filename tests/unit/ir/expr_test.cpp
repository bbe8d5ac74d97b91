#include "tests/unit/graphs.hpp"

namespace netkiln {
namespace {

const Expr real = argument(0, DType::Float32);
const Expr whole = argument(1, DType::Int32);
const Expr i = coordinate(0);
const Expr j = coordinate(1);
const Dim length = Dim::symbol("length");

TEST(Expr, DropsOperationsThatChangeNothing) {
  EXPECT_EQ(real * 1 + 0, real);
  EXPECT_EQ(-(-real), real);
  EXPECT_EQ(max(real, -HUGE_VAL), real);
  EXPECT_EQ(cast(cast(real, DType::Float64), DType::Float32), real);
  EXPECT_EQ(select(real < 0, whole, whole), whole);
  EXPECT_TRUE(is_number(whole * 0, 0));
}

TEST(Expr, KeepsWhatNaNOrRoundingCanTellApart) {
  EXPECT_EQ((real * 0)->op, Op::Mul);
  EXPECT_NE(real + 1e8 + -1e8, real);
  EXPECT_NE(cast(cast(real, DType::Int32), DType::Float32), real);
  EXPECT_NE(cast(cast(whole, DType::Int8), DType::Int32), whole);
}

TEST(Expr, HasOneSpellingForConstantOperands) {
  EXPECT_EQ(2 * real, real * 2);
  EXPECT_EQ(i + 2 + 3, i + 5);
  EXPECT_EQ(binary(Op::Pow, real, 2), real * real);
}

TEST(Expr, FoldsConstantsInTheirOwnType) {
  EXPECT_TRUE(is_number(typed(200, DType::Uint8) + 100, 44));
  EXPECT_TRUE(is_number(typed(-7, DType::Int32) / 2, -3));
  EXPECT_TRUE(is_number(typed(7, DType::Int32) / 0, 0));
  EXPECT_TRUE(is_number(unary(Op::Round, 2.5), 2));
  EXPECT_TRUE(is_number(cast(1e20, DType::Int32), INT32_MAX));
}

TEST(Expr, ArithmeticOnSizesStaysASize) {
  const Expr size = typed(length, DType::Int64);
  EXPECT_EQ(as_dim(size * 4 / 2 + 1), length * 2 + 1);
  EXPECT_EQ(as_dim(select(equal(size, -1), 1, size)), length);
  EXPECT_EQ(as_dim(cast(unary(Op::Floor, cast(size, DType::Float32) * 0.5), DType::Int64)), floor_div(length, 2));
  EXPECT_EQ(as_dim((3 - size) / 2).value().evaluate([](const Dim&) { return 6; }), -1);  // Toward zero.
}

TEST(Expr, ShortFoldsVanish) {
  EXPECT_TRUE(is_number(fold(Op::Mul, 0, 0, real), 1));
  EXPECT_EQ(fold(Op::Add, 0, 1, counter(0) + i), i);
  EXPECT_FALSE(depends_on(fold(Op::Add, 0, 3, counter(0)), kCounterBits));
}

TEST(Expr, SubstitutesAllCoordinatesAtOnce) { EXPECT_EQ(at_index(i * 3 - j, {j, i}), j * 3 - i); }

TEST(Expr, RecognisesLinearPositions) {
  const Affine affine = as_affine((i + 1) * length - j * 2, 2).value();
  EXPECT_EQ(affine.offset, length);
  EXPECT_THAT(affine.steps, ElementsAre(length, -2));
  EXPECT_FALSE(as_affine(i * j, 2));
  EXPECT_FALSE(as_affine(i / 2, 2));
}

TEST(Expr, RefusesWrongTypes) {
  EXPECT_THAT([] { real + whole; }, ThrowsMessage<Error>(HasSubstr("float32 and int32")));
  EXPECT_THAT([] { unary(Op::Sqrt, whole); }, ThrowsMessage<Error>(HasSubstr("sqrt is not defined for int32")));
}

}  // namespace
}  // namespace netkiln
