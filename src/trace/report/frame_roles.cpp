#include "trace/report/frame_roles.hpp"

#include <algorithm>
#include <initializer_list>
#include <string>
#include <string_view>

namespace snug::reporting {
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
  if (starts_with_any(path, {"/torch/", "/snugalloc/", "/<eval_with_key>"}) ||
      has_any(path, {"/pytorch/torch/", "/torchinductor_"})) {
    return FrameRole::framework;
  }
  if (installed) return FrameRole::package;
  return has_any(path, {"/lib/python3", "/Lib/"}) ? FrameRole::framework : FrameRole::own;
}

FrameRole role_of_native(std::string_view function) {
  const bool is_node = function.starts_with("torch::autograd::") &&
                       has_any(function, {"Backward", "AccumulateGrad"}) &&
                       has_any(function, {"::apply("});
  if (is_node || starts_with_any(function, {"aten::", "at::_ops::", "autograd::engine::"})) {
    return FrameRole::operation;
  }
  const bool is_plumbing =
      function.empty() || has_any(function, {"torch::", "c10::", "at::", "pybind11::", "snug::"}) ||
      starts_with_any(function, {"Py", "_", "std::", "snug_", "pthread_", "start_thread", "clone",
                                 "<built-in ", "nn.Module: ", "??"});
  return is_plumbing ? FrameRole::plumbing : FrameRole::native;
}

}  // namespace

FrameRole role_of(const Frame& frame) {
  return is_python_file(frame.file) ? role_of_python(frame.file) : role_of_native(frame.function);
}

}  // namespace snug::reporting
