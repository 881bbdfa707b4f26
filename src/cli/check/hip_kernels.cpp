// The kernels as source, which ROCm's run-time compiler builds for the card at hand.
#include "cli/check/hip_runtime.hpp"
#include "cli/check/words.hpp"

namespace snug::cli::check {
namespace {

// It uses only the compiler's own functions, since an installation may lack HIP's headers.
constexpr const char* hip_source = R"(
#define KERNEL(name) extern "C" __attribute__((global)) \
  void name(unsigned* words, unsigned count, unsigned first, unsigned* result)
#define THREADS __builtin_amdgcn_workgroup_size_x()
#define STRIDE __builtin_amdgcn_grid_size_x()
#define THREAD (__builtin_amdgcn_workgroup_id_x() * THREADS + __builtin_amdgcn_workitem_id_x())

KERNEL(snug_write) {
  for (unsigned i = THREAD; i < count; i += STRIDE) words[i] = first + i * 2654435761u;
}

// Each word is read by another block than wrote it.
KERNEL(snug_count_right) {
  unsigned right = 0;
  for (unsigned i = STRIDE - 1 - THREAD; i < count; i += STRIDE)
    right += words[i] == first + i * 2654435761u;
  __hip_atomic_fetch_add(result, right, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
}

KERNEL(snug_spin) {
  while (count-- > 0) first = (first ^ (first >> 15)) * 2654435761u;
  *result = first;
}
)";

std::string log_of(const HipLibrary& compiler, void* program) {
  std::size_t size = 0;
  compiler.call("hiprtcGetProgramLogSize", program, &size);
  std::string log(size + 1, '\0');
  if (size > 0) compiler.call("hiprtcGetProgramLog", program, log.data());
  return log.substr(0, log.find('\0'));
}

// For the current device.
std::vector<char> compile_for_hip() {
  const HipLibrary compiler = HipLibrary::compiler();
  const char* const* none = nullptr;
  void* program = nullptr;
  compiler.call("hiprtcCreateProgram", &program, hip_source, "check.hip", 0, none, none);
  try {
    compiler.call("hiprtcCompileProgram", program, 0, none);
  } catch (const Failure& failure) {
    fail(Cause::unavailable, "{}: {}", failure.what(), log_of(compiler, program));
  }
  std::size_t size = 0;
  compiler.call("hiprtcGetCodeSize", program, &size);
  std::vector<char> code(size);
  compiler.call("hiprtcGetCode", program, code.data());
  compiler.call("hiprtcDestroyProgram", &program);
  return code;
}

class HipKernels final : public Kernels {
 public:
  explicit HipKernels(int device) : device_(device) {
    runtime_.call("hipSetDevice", device_);
    code_ = compile_for_hip();
    void* module = nullptr;
    runtime_.call("hipModuleLoadData", &module, code_.data());
    for (const char* name : kernel_names)
      runtime_.call("hipModuleGetFunction", &functions_.emplace_back(), module, name);
  }

  void launch(Kernel kernel, unsigned blocks, unsigned threads, void** parameters,
              StreamHandle stream) override {
    runtime_.call("hipSetDevice", device_);
    runtime_.call("hipModuleLaunchKernel", functions_.at(static_cast<std::size_t>(kernel)), blocks,
                  1U, 1U, threads, 1U, 1U, 0U, stream, parameters, static_cast<void**>(nullptr));
  }

 private:
  const HipLibrary runtime_ = HipLibrary::runtime();
  int device_;
  std::vector<char> code_;  // The runtime may read it as late as the first launch.
  std::vector<void*> functions_;
};

}  // namespace

std::unique_ptr<Kernels> load_hip_kernels(int device) {
  return std::make_unique<HipKernels>(device);
}

}  // namespace snug::cli::check
