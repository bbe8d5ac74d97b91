# The whole toolchain. scripts/toolchain installs it once, in a per-user cache named after this file's checksum.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - ccache=4.14
  - clang-tools=21.1.8
  - clangxx=21.1.8
  - cli11=2.7.2
  - cmake=4.4.4
  - compiler-rt=21.1.8
  - cxx-compiler=2.0.0
  - eigen=5.0.1
  - emscripten=4.0.9
  - flatbuffers=25.12.19
  - fmt=12
  - gtest=1.18.0
  - libprotobuf=3.21.12
  - lld=21.1.8
  - ninja=1.13.2
  - nlohmann_json=3.12.0
  - nodejs=26.10.0
  - python=3.13
