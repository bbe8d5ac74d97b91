#include "templates/wasm/lib/byte_dot.hpp"

extern "C" {
[[clang::export_name("way")]] int way(bool small) { return static_cast<int>(nk::byte_dot(small).way); }
[[clang::export_name("flip")]] int flip(bool small) { return nk::byte_dot(small).flip; }
}
