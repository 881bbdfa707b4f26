// The default pool's figures, and pools that a program makes.
#include <limits>

#include "gpu/hooks/support.hpp"

namespace snug::gpu {
namespace {

cudaError_t set_attribute(cudaMemPool_t pool, cudaMemPoolAttr attribute, std::uint64_t value) {
  return cudaMemPoolSetAttribute(pool, attribute, &value);
}

std::uint64_t reserved_by(cudaMemPool_t pool) {
  return attribute_of(pool, cudaMemPoolAttrReservedMemCurrent);
}

// The driver reserves in steps of its own choice.
void report_usage(const std::string& key, cudaMemPool_t pool) {
  must(cudaDeviceSynchronize());
  const std::uint64_t used = attribute_of(pool, cudaMemPoolAttrUsedMemCurrent);
  count(key + ".used", used);
  count(key + ".used_high", attribute_of(pool, cudaMemPoolAttrUsedMemHigh));
  claim(key + ".reserved_covers_used", reserved_by(pool) >= used);
  note(key + ".reserved", reserved_by(pool));
}

void report_high_marks(cudaMemPool_t pool, cudaStream_t stream) {
  report_usage("at_first", pool);
  char* small = allocate_on(stream, 4 * mib);
  void* large = nullptr;
  must(cudaMallocFromPoolAsync(&large, 256 * mib, pool, stream));
  char* plain = allocate_plain(16 * mib);
  report_usage("two_buffers", pool);
  must(cudaFreeAsync(large, stream));
  must(cudaFree(plain));
  report_usage("one_buffer", pool);
  must(cudaFreeAsync(small, stream));
  report_usage("none", pool);
  claim("reserved_high_covers_both",
        attribute_of(pool, cudaMemPoolAttrReservedMemHigh) >= 260 * mib);
  count("reserved_after_a_wait", reserved_by(pool));

  outcome("raise_used_high", set_attribute(pool, cudaMemPoolAttrUsedMemHigh, 1));
  outcome("set_used", set_attribute(pool, cudaMemPoolAttrUsedMemCurrent, 0));
  outcome("reset_used_high", set_attribute(pool, cudaMemPoolAttrUsedMemHigh, 0));
  outcome("reset_reserved_high", set_attribute(pool, cudaMemPoolAttrReservedMemHigh, 0));
  report_usage("reset", pool);
  count("reset.reserved_high", attribute_of(pool, cudaMemPoolAttrReservedMemHigh));
  must(cudaFreeAsync(allocate_on(stream, 2 * mib), stream));
  report_usage("after_the_reset", pool);
}

void report_trimming(cudaMemPool_t pool, cudaStream_t stream) {
  count("threshold_at_first", attribute_of(pool, cudaMemPoolAttrReleaseThreshold));
  for (const std::uint64_t threshold : {64 * mib, std::numeric_limits<std::uint64_t>::max()}) {
    must(set_attribute(pool, cudaMemPoolAttrReleaseThreshold, threshold));
    count("threshold_" + std::to_string(threshold),
          attribute_of(pool, cudaMemPoolAttrReleaseThreshold));
  }
  must(cudaFreeAsync(allocate_on(stream, 512 * mib), stream));
  must(cudaDeviceSynchronize());
  claim("threshold_keeps_memory", reserved_by(pool) >= 512 * mib);
  outcome("trim_some", cudaMemPoolTrimTo(pool, 128 * mib));
  claim("trim_keeps_what_it_is_told", reserved_by(pool) >= 128 * mib);
  ability("trim_releases_some", reserved_by(pool) < 512 * mib);
  outcome("trim_all", cudaMemPoolTrimTo(pool, 0));
  count("reserved_after_trim", reserved_by(pool));
}

void default_pool_attributes() {
  cudaStream_t stream = make_stream();
  report_high_marks(default_pool(), stream);
  report_trimming(default_pool(), stream);
  outcome("destroy_the_default_pool", cudaMemPoolDestroy(default_pool()));
}

void own_pool() {
  const Patterns patterns;
  cudaStream_t stream = make_stream();
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t own = nullptr;
  must(cudaMemPoolCreate(&own, &properties));
  const auto report_both = [&](const std::string& key) {
    report_usage(key + ".default", default_pool());
    report_usage(key + ".own", own);
  };

  char* early = allocate_on(stream, 2 * mib);
  void* named = nullptr;
  must(cudaMallocFromPoolAsync(&named, 4 * mib, own, stream));
  report_both("named");

  must(cudaDeviceSetMemPool(0, own));
  char* implied = allocate_on(stream, 8 * mib);
  void* from_default = nullptr;
  must(cudaMallocFromPoolAsync(&from_default, 16 * mib, default_pool(), stream));
  report_both("current");

  const std::vector<void*> buffers{early, named, implied, from_default};
  for (std::uint32_t i = 0; i < 4; ++i) must(fill(buffers[i], (2 * mib) << i, i, stream));
  for (std::uint32_t i = 0; i < 4; ++i) {
    patterns.verify(buffers[i], (2 * mib) << i, i, stream);
    must(cudaFreeAsync(buffers[i], stream));
  }
  report_both("freed");
  claim("buffers_of_both", patterns.were_intact());

  // That makes the default pool current again.
  outcome("destroy_the_current_pool", cudaMemPoolDestroy(own));
  allocate_on(stream, 32 * mib);
  report_usage("afterwards", default_pool());
}

}  // namespace

Cases pool_cases() {
  return {{"default_pool_attributes", default_pool_attributes}, {"own_pool", own_pool}};
}

}  // namespace snug::gpu
