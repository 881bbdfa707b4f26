#pragma once

#include <sycl/exception.hpp>

#include "base/error.hpp"

// Not snug::sycl, which would hide the vendor's namespace.
namespace snug::oneapi {

// Makes a call of SYCL's, with its exceptions as ours.
template <typename Call>
decltype(auto) checked(const char* what, const Call& call) {
  try {
    return call();
  } catch (const sycl::exception& error) {
    const std::string_view text = error.what();
    Cause cause = Cause::driver;
    // The runtime passes on the driver's code as text only.
    if (error.code() == sycl::errc::memory_allocation ||
        text.find("OUT_OF_DEVICE_MEMORY") != std::string_view::npos ||
        text.find("OUT_OF_HOST_MEMORY") != std::string_view::npos) {
      cause = Cause::out_of_memory;
    }
    if (error.code() == sycl::errc::feature_not_supported) cause = Cause::unsupported;
    fail(cause, "SYCL's {} failed: {}", what, text);
  }
}

}  // namespace snug::oneapi
