#include "graph/import/formats/npy.hpp"

#include <sstream>

#include "tests/unit/import/support.hpp"

namespace netkiln::importer {
namespace {

using namespace std::string_literals;

std::string npy(std::string_view descr, std::string_view order, std::string_view shape, const std::string& data,
                char version = 1) {
  const std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': {}, 'shape': {}, }}\n", descr, order, shape);
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) + std::string(version == 1 ? 1 : 3, '\0') +
         header + data;
}

Tensor read(const std::string& bytes) {
  std::istringstream stream(bytes);
  return read_npy(stream);
}

TEST(Npy, ReadsEveryVersionAndOrder) {
  EXPECT_THAT(values_of(read(npy("<i2", "False", "(2,)", "\1\2\xff\xff"))), ElementsAre(513, -1));
  EXPECT_THAT(values_of(read(npy(">i2", "False", "(2L,)", "\1\2\xff\xfe", 2))), ElementsAre(258, -2));
  EXPECT_THAT(values_of(read(npy("|u1", "True", "(2, 3)", "\1\4\2\5\3\6", 3))), ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_EQ(read(npy("<f4", "False", "()", "\0\0\xc0\x3f"s)), floats({}, {1.5}));
  EXPECT_EQ(read(npy("<f4", "False", "(3, 0)", "")), floats({3, 0}, {}));
}

TEST(Npy, WritesWhatNumPyWrites) {
  std::ostringstream stream;
  write_npy(stream, Tensor::of_integers(DType::Int16, {2}, {1, 2}));
  const std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  EXPECT_EQ(stream.str(), "\x93NUMPY\1\0\x76\0"s + header + std::string(117 - header.size(), ' ') + "\n\1\0\2\0"s);
}

TEST(Npy, RefusesWhatItCannotRead) {
  const auto message = [](const std::string& bytes) { return refusal([&] { read(bytes); }); };
  EXPECT_THAT(message("1.0, 2.0, 3.0"), HasSubstr("not a NumPy .npy file"));
  EXPECT_THAT(message(npy("<c8", "False", "(1,)", "12345678")), HasSubstr("'<c8' is not supported"));
  EXPECT_THAT(message(npy("|O", "False", "(1,)", "")), HasSubstr("'|O' is not supported"));
  EXPECT_THAT(message(npy("<f4", "False", "(500000000,)", "1234")),
              HasSubstr("needs 2000000000 bytes, but the file has 4"));
  EXPECT_THAT(message(npy("<f4", "False", "(4294967296, 4294967296)", "")), HasSubstr("over the limit"));
  EXPECT_THAT(message(npy("<f4", "False", "(-1,)", "")), HasSubstr("negative"));
  EXPECT_THAT(message(npy("<f4", "False", "(a,)", "")), HasSubstr("not a tuple of sizes"));
  EXPECT_THAT(message(npy("<f4", "False", "(1,)", "").substr(0, 30)), HasSubstr("ends too early"));
}

}  // namespace
}  // namespace netkiln::importer
