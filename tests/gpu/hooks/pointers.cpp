// Where buffers lie, and what the driver says of a pointer.
#include <array>

#include "gpu/hooks/support.hpp"

namespace snug::gpu {
namespace {

template <typename Value>
Value pointer_attribute(const void* pointer, CUpointer_attribute attribute) {
  Value value{};
  must(SNUG_DRIVER(cuPointerGetAttribute)(static_cast<void*>(&value), attribute,
                                          address_of(pointer)));
  return value;
}

void describe_extent(const std::string& key, const char* buffer, std::size_t size) {
  const char* inside = buffer + (size / 2);
  CUdeviceptr start = 0;
  std::size_t length = 0;
  const auto is_the_buffer = [&] { return start == address_of(buffer) && length == size; };
  outcome(key + ".range", SNUG_DRIVER(cuMemGetAddressRange)(&start, &length, address_of(inside)));
  ability(key + ".range_is_the_buffer", is_the_buffer());
  note(key + ".range_size", length);

  start = pointer_attribute<CUdeviceptr>(inside, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
  length = pointer_attribute<std::size_t>(inside, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
  ability(key + ".attributes_are_the_buffer", is_the_buffer());

  start = length = 0;
  std::array wanted{CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
  std::array<void*, 2> values{&start, &length};
  must(SNUG_DRIVER(cuPointerGetAttributes)(2, wanted.data(), values.data(), address_of(inside)));
  ability(key + ".both_at_once_are_the_buffer", is_the_buffer());
}

void describe_owner(const std::string& key, const char* pointer) {
  cudaPointerAttributes found{};
  must(cudaPointerGetAttributes(&found, pointer));
  claim(key + ".is_on_device_0", found.type == cudaMemoryTypeDevice && found.device == 0);
  claim(key + ".has_one_address", found.devicePointer == pointer && found.hostPointer == nullptr);
  count(key + ".type", pointer_attribute<unsigned>(pointer, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
  count(key + ".ordinal",
        pointer_attribute<unsigned>(pointer, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));

  // Memory of a pool belongs to no context, and plain memory to no pool.
  const auto ask = [&](CUpointer_attribute attribute, const void* expected) {
    void* value = nullptr;
    const CUresult result = SNUG_DRIVER(cuPointerGetAttribute)(static_cast<void*>(&value),
                                                               attribute, address_of(pointer));
    if (result != CUDA_SUCCESS || value == nullptr) return "none";
    return value == expected ? "the usual" : "another";
  };
  CUcontext current = nullptr;
  must(SNUG_DRIVER(cuCtxGetCurrent)(&current));
  fact(key + ".context", ask(CU_POINTER_ATTRIBUTE_CONTEXT, current));
  fact(key + ".pool", ask(CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, default_pool()));
}

template <typename Allocate>
void describe(const std::string& kind, const Allocate& allocate) {
  const auto id_of = [](const char* pointer) {
    return pointer_attribute<unsigned long long>(pointer, CU_POINTER_ATTRIBUTE_BUFFER_ID);
  };
  for (const std::size_t size : {std::size_t{1000}, (75 * mib) + 512}) {
    const char* before = allocate(size);
    const char* buffer = allocate(size);
    must(cudaDeviceSynchronize());
    const std::string key = kind + "_" + std::to_string(size);
    describe_extent(key, buffer, size);
    describe_owner(key, buffer + (size / 2));
    ability(key + ".has_its_own_id",
            id_of(buffer) != id_of(before) && id_of(buffer) == id_of(buffer + size - 1));
  }
}

void pointer_attributes() {
  describe("plain", allocate_plain);
  describe("ordered", [](std::size_t size) { return allocate_on(nullptr, size); });
}

void alignment_and_pitch() {
  const Patterns patterns;
  CUdeviceptr plain_bits = 0;
  CUdeviceptr ordered_bits = 0;
  for (std::size_t size = 1; size < 8 * mib; size = (3 * size) + 1) {
    plain_bits |= address_of(allocate_plain(size));
    ordered_bits |= address_of(allocate_on(nullptr, size));
  }
  claim("aligned_to_256", (plain_bits | ordered_bits) % 256 == 0);
  // What a texture needs.
  ability("plain_aligned_to_512", plain_bits % 512 == 0);
  ability("ordered_aligned_to_512", ordered_bits % 512 == 0);

  constexpr std::size_t rows = 33;
  for (const std::size_t width : {1U, 100U, 512U, 513U, 4097U, 100'000U}) {
    void* buffer = nullptr;
    std::size_t pitch = 0;
    must(cudaMallocPitch(&buffer, &pitch, width, rows));
    count("pitch_of_" + std::to_string(width), pitch);
    patterns.use(buffer, pitch * rows, 1, nullptr);
    must(cudaFree(buffer));
  }
  claim("rows_are_usable", patterns.were_intact());
}

}  // namespace

Cases pointer_cases() {
  return {{"pointer_attributes", pointer_attributes}, {"alignment_and_pitch", alignment_and_pitch}};
}

}  // namespace snug::gpu
