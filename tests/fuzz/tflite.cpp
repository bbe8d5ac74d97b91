#include "graph/import/formats/tflite.hpp"

#include "graph/import/content.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace netkiln;
  return try_reading(data, size, [](std::istream& stream) {
    verify(importer::import_source(importer::read_tflite(stream, {}, "")).graph);
  });
}
