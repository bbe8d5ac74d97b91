#include "graph/import/formats/npy.hpp"

#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace netkiln;
  return try_reading(data, size, [](std::istream& stream) {
    const Tensor tensor = importer::read_npy(stream);
    std::stringstream copy;
    importer::write_npy(copy, tensor);
    invariant(importer::read_npy(copy) == tensor, "an array changes when it is written and read again");
  });
}
