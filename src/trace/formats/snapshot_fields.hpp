#pragma once

#include <cmath>
#include <optional>
#include <string_view>

#include "base/units.hpp"
#include "trace/formats/pickle.hpp"

namespace snug::snapshot {

using Object = Pickle::Id;

// Reads keys, and fails at the dict that lacks one.
class Fields {
 public:
  Fields(Pickle& pickle, Object dict, Object parent, const char* what)
      : pickle_(pickle), dict_(dict), what_(what) {
    if (pickle.type(dict) != Pickle::Type::dict) pickle.reject(parent, "{} is not a dict", what);
  }

  Object operator[](std::string_view key) const { return pickle_.find(dict_, key); }

  [[nodiscard]] std::optional<std::uint64_t> optional(std::string_view key) const {
    return pickle_.integer((*this)[key]);
  }

  [[nodiscard]] std::uint64_t number(std::string_view key) const {
    const std::optional<std::uint64_t> value = optional(key);
    if (!value)
      pickle_.reject(dict_, "{} has no '{}' that is a whole number from 0 up", what_, key);
    return *value;
  }

  [[nodiscard]] std::uint64_t size(std::string_view key) const {
    const std::uint64_t value = number(key);
    if (value > max_bytes) {
      pickle_.reject(dict_, "the '{}' of {} is {}, beyond any device", key, what_, value);
    }
    return value;
  }

  // PyTorch gives addresses and streams as signed numbers in some releases.
  [[nodiscard]] std::uint64_t handle(std::string_view key) const {
    const Object value = (*this)[key];
    return pickle_.type(value) == Pickle::Type::negative ? pickle_.bits(value) : number(key);
  }

  [[nodiscard]] std::uint64_t stream() const {
    return (*this)["stream"] == Pickle::none ? 0 : handle("stream");
  }

  [[nodiscard]] std::optional<double> time() const {
    const std::optional<double> time = pickle_.real((*this)["time_us"]);
    return time && std::isfinite(*time) ? time : std::nullopt;
  }

 private:
  Pickle& pickle_;
  Object dict_;
  const char* what_;
};

}  // namespace snug::snapshot
