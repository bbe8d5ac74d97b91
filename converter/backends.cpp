#include "converter/backends.hpp"

#include <algorithm>

#include "backends/wasm/wasm.hpp"
#include "backends/webgl/webgl.hpp"
#include "backends/webgpu/webgpu.hpp"
#include "converter/options.hpp"
#include "graph/ir/error.hpp"

namespace netkiln {
namespace {

Artifact compile_wasm(Graph graph, const BackendOptions& common, const Options& options) {
  return wasm::compile(std::move(graph), common, {.kernels = options.kernels, .threads = options.threads});
}

template <const gpu::Target& (*target)()>
Artifact compile_gpu(Graph graph, const BackendOptions& common, const Options& /*options*/) {
  return gpu::compile(std::move(graph), common, target());
}

}  // namespace

std::span<const Backend> all_backends() {
  static const std::vector<Backend> backends{
      {.name = "wasm", .compile = compile_wasm, .lacks = nullptr, .needs_browser = false},
      {.name = "webgl", .compile = compile_gpu<webgl::target>, .lacks = gpu::lacks, .needs_browser = true},
      {.name = "webgpu", .compile = compile_gpu<webgpu::target>, .lacks = gpu::lacks, .needs_browser = true},
  };
  return backends;
}

const Backend& backend_named(const std::string& name) {
  const auto backend = std::ranges::find(all_backends(), name, &Backend::name);
  invariant(backend != all_backends().end(), "the options name a back end that doesn't exist");
  return *backend;
}

}  // namespace netkiln
