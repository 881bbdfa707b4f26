#include "base/frame.hpp"

#include <algorithm>
#include <initializer_list>

namespace snug {
namespace {

using Needles = std::initializer_list<std::string_view>;

bool has_any(std::string_view text, Needles needles) {
  return std::ranges::any_of(
      needles, [&](std::string_view each) { return text.find(each) != std::string_view::npos; });
}

bool starts_with_any(std::string_view text, Needles needles) {
  return std::ranges::any_of(needles,
                             [&](std::string_view each) { return text.starts_with(each); });
}

// A notebook's cells, `python -c` and `exec` have names such as "<ipython-input-3-5f2c>".
bool is_python_file(std::string_view file) {
  return file.ends_with(".py") || file.ends_with(".ipynb") || file.starts_with('<');
}

// Profiles give paths from the folder on sys.path, and snapshots give them whole.
FrameRole role_of_python(std::string path) {
  std::ranges::replace(path, '\\', '/');
  const std::size_t packages = path.rfind("-packages/");
  const bool installed = packages != std::string::npos;
  if (installed) path.erase(0, path.find('/', packages));
  if (!path.starts_with('/')) path.insert(0, "/");

  if (has_any(path, {"/torch/nn/modules/module.py", "/torch/utils/_contextlib.py", "/torch/_ops.py",
                     "/torch/_dynamo/", "/torch/overrides.py", "/torch/utils/_device.py",
                     "/<frozen ", "/runpy.py", "/contextlib.py", "/threading.py"})) {
    return FrameRole::plumbing;
  }
  // A folder of the job may be named "torch" too, so a checkout of PyTorch is told by more.
  if (starts_with_any(path, {"/torch/", "/jax/", "/cupy/", "/numba/", "/<eval_with_key>"}) ||
      has_any(path,
              {"/pytorch/torch/", "/torchinductor_", "/snugalloc/_", "/snugalloc/adapters/"})) {
    return FrameRole::framework;
  }
  if (installed) return FrameRole::package;
  return has_any(path, {"/lib/python3", "/Lib/"}) ? FrameRole::framework : FrameRole::own;
}

// The types of its parameters say nothing of whose a function is.
std::string_view without_parameters(std::string_view function) {
  constexpr std::string_view unnamed = "(anonymous namespace)";
  std::size_t end = function.find('(');
  while (end != std::string_view::npos && function.substr(end).starts_with(unnamed))
    end = function.find('(', end + 1);
  return function.substr(0, end);
}

// Code between a compiled program's own and the allocator. Without a name there is an offset.
bool is_go_between(std::string_view name, std::string_view file) {
  return has_any(file, {"/usr/include/", "/include/c++/", "/include/snugalloc/", "/cccl/"}) ||
         has_any(name, {"thrust::", "cub::", "rmm::", " std::"}) ||
         starts_with_any(name, {"cudaMalloc", "hipMalloc", "libcudart_static", "0x"});
}

FrameRole role_of_native(const Frame& frame) {
  const std::string_view function = frame.function;
  const std::string_view name = without_parameters(function);
  const bool is_node = function.starts_with("torch::autograd::") &&
                       has_any(function, {"Backward", "AccumulateGrad"}) &&
                       has_any(function, {"::apply("});
  if (is_node || is_backward(frame) ||
      starts_with_any(function, {"aten::", "at::_ops::", "autograd::engine::"})) {
    return FrameRole::operation;
  }
  const bool is_plumbing =
      name.empty() || is_go_between(name, frame.file) ||
      has_any(name, {"torch::", "c10::", " at::", "<at::", "pybind11::", "snug::"}) ||
      starts_with_any(name, {"Py", "_", "at::", "std::", "snug_", "pthread_", "start_thread",
                             "clone", "<built-in ", "nn.Module: ", "??"});
  return is_plumbing ? FrameRole::plumbing : FrameRole::native;
}

}  // namespace

FrameRole role_of(const Frame& frame) {
  return is_python_file(frame.file) ? role_of_python(frame.file) : role_of_native(frame);
}

std::string short_name_of(const Frame& frame) {
  std::string function(without_parameters(frame.function));
  if (frame.file.empty()) return function;
  std::size_t start = frame.file.rfind('/');
  if (start != std::string::npos && start > 0) start = frame.file.rfind('/', start - 1);
  const std::string line = frame.line != 0 ? ":" + std::to_string(frame.line) : "";
  return frame.file.substr(start + 1) + line + " in " + function;
}

}  // namespace snug
