// The kernels as PTX, which NVIDIA's driver compiles for any card from Maxwell on.
#include "backend/cuda/driver.hpp"
#include "base/error.hpp"
#include "cli/check/words.hpp"

namespace snug::cli::check {
namespace {

constexpr const char* ptx = R"(.version 6.0
.target sm_50
.address_size 64

.visible .entry snug_write(.param .u64 words, .param .u32 count, .param .u32 first,
                           .param .u64 result) {
  .reg .pred %done;
  .reg .u32 %count, %first, %index, %stride, %block, %threads, %word;
  .reg .u64 %words, %at;
  ld.param.u64 %words, [words];
  ld.param.u32 %count, [count];
  ld.param.u32 %first, [first];
  mov.u32 %index, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %stride, %nctaid.x;
  mad.lo.u32 %index, %block, %threads, %index;
  mul.lo.u32 %stride, %stride, %threads;
next:
  setp.ge.u32 %done, %index, %count;
  @%done ret;
  mad.wide.u32 %at, %index, 4, %words;
  mad.lo.u32 %word, %index, 2654435761, %first;
  st.u32 [%at], %word;
  add.u32 %index, %index, %stride;
  bra next;
}

// Each word is read by another block than wrote it.
.visible .entry snug_count_right(.param .u64 words, .param .u32 count, .param .u32 first,
                                 .param .u64 result) {
  .reg .pred %done, %same;
  .reg .u32 %count, %first, %index, %stride, %block, %threads, %word, %found, %right;
  .reg .u64 %words, %at;
  ld.param.u64 %words, [words];
  ld.param.u32 %count, [count];
  ld.param.u32 %first, [first];
  mov.u32 %index, %tid.x;
  mov.u32 %block, %ctaid.x;
  mov.u32 %threads, %ntid.x;
  mov.u32 %stride, %nctaid.x;
  sub.u32 %block, %stride, %block;
  sub.u32 %block, %block, 1;
  mad.lo.u32 %index, %block, %threads, %index;
  mul.lo.u32 %stride, %stride, %threads;
  mov.u32 %right, 0;
next:
  setp.ge.u32 %done, %index, %count;
  @%done bra total;
  mad.wide.u32 %at, %index, 4, %words;
  mad.lo.u32 %word, %index, 2654435761, %first;
  ld.u32 %found, [%at];
  setp.eq.u32 %same, %found, %word;
  @%same add.u32 %right, %right, 1;
  add.u32 %index, %index, %stride;
  bra next;
total:
  ld.param.u64 %at, [result];
  red.add.u32 [%at], %right;
  ret;
}

.visible .entry snug_spin(.param .u64 words, .param .u32 count, .param .u32 first,
                          .param .u64 result) {
  .reg .pred %more;
  .reg .b32 %count, %word, %high;
  .reg .u64 %at;
  ld.param.u32 %count, [count];
  ld.param.u32 %word, [first];
next:
  shr.u32 %high, %word, 15;
  xor.b32 %word, %word, %high;
  mul.lo.u32 %word, %word, 2654435761;
  sub.u32 %count, %count, 1;
  setp.ne.u32 %more, %count, 0;
  @%more bra next;
  ld.param.u64 %at, [result];
  st.u32 [%at], %word;
  ret;
}
)";

constexpr cuda::Result error_no_compiler = 221;
constexpr cuda::Result error_compiler_disabled = 223;

class CudaKernels final : public Kernels {
 public:
  explicit CudaKernels(int index) {
    int device = 0;
    cuda::driver().device_get(&device, index);
    cuda::driver().primary_retain(&context_, device);
    const cuda::ContextScope scope(context_);
    void* module = nullptr;
    const cuda::Result loaded = load_.unchecked(&module, ptx, 0, nullptr, nullptr);
    if (loaded == error_no_compiler || loaded == error_compiler_disabled)
      fail(Cause::unavailable, "the driver's PTX compiler is missing or switched off");
    cuda::check(loaded, load_.symbol);
    for (const char* name : kernel_names) find_(&functions_.emplace_back(), module, name);
  }

  void launch(Kernel kernel, unsigned blocks, unsigned threads, void** parameters,
              StreamHandle stream) override {
    const cuda::ContextScope scope(context_);
    launch_(functions_.at(static_cast<std::size_t>(kernel)), blocks, 1, 1, threads, 1, 1, 0, stream,
            parameters, nullptr);
  }

 private:
  cuda::Function<void**, const void*, unsigned, int*, void**> load_{"cuModuleLoadDataEx"};
  cuda::Function<void**, void*, const char*> find_{"cuModuleGetFunction"};
  cuda::Function<void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                 cuda::Stream, void**, void**>
      launch_{"cuLaunchKernel"};
  cuda::Context context_ = nullptr;
  std::vector<void*> functions_;
};

}  // namespace

std::unique_ptr<Kernels> load_cuda_kernels(int device) {
  return std::make_unique<CudaKernels>(device);
}

}  // namespace snug::cli::check
