#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <vector>

#include "backend/registry.hpp"
#include "features/copies/copies.hpp"
#include "support/failure.hpp"
#include "support/instance.hpp"

namespace snug {

using Bytes = std::vector<unsigned char>;

inline std::string name_of_backend(const testing::TestParamInfo<std::string_view>& each) {
  return std::string(each.param);
}

class OnBackend : public testing::Test {
 protected:
  // Skips the test if this machine lacks the backend, unless SNUG_TEST_NEEDS names it.
  void open(std::string_view name) {
    try {
      backend_ = open_backend(name);
    } catch (const Failure& failure) {
      const char* needs = std::getenv("SNUG_TEST_NEEDS");
      const bool needed =
          needs != nullptr && std::string_view(needs).find(name) != std::string_view::npos;
      if (failure.cause() != Cause::unavailable || needed) throw;
      GTEST_SKIP() << failure.what();
    }
  }

  // A mistake with managed memory can hang a GPU for all its users.
  [[nodiscard]] bool may_use(Kind kind) const {
    const std::string_view name = backend_->name();
    return kind != Kind::managed || (name != "cuda" && name != "hip") ||
           std::getenv("SNUG_TEST_GPU_MANAGED") != nullptr;
  }

  const std::shared_ptr<Backend>& backend() { return backend_; }
  Streams& streams() { return backend_->device(0).streams(); }

 private:
  std::shared_ptr<Backend> backend_;
};

class PerBackend : public OnBackend, public testing::WithParamInterface<std::string_view> {
 protected:
  void SetUp() override { open(GetParam()); }
};

inline Bytes download(Instance& runtime, const void* from, std::size_t size,
                      StreamHandle stream = nullptr) {
  Bytes bytes(size);
  copy_bytes(runtime, to_address(bytes.data()), to_address(from), size, {0, stream, true});
  return bytes;
}

inline void upload(Instance& runtime, void* to, const Bytes& bytes, StreamHandle stream = nullptr) {
  copy_bytes(runtime, to_address(to), to_address(bytes.data()), bytes.size(), {0, stream, true});
}

}  // namespace snug
