#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/input.hpp"

namespace snug {

// The data in a Python pickle of any protocol. There is no code here that could import or call
// anything: a pickle that asks for that is refused.
class Pickle {
 public:
  // Shared objects have one id.
  using Id = std::uint32_t;
  static constexpr Id none = 0;

  // A tuple or a set is a list, bytes are text, and a bool is an integer.
  enum class Type : std::uint8_t { none, integer, negative, real, text, list, dict };

  explicit Pickle(Input& input);

  [[nodiscard]] Id root() const { return root_; }
  [[nodiscard]] std::size_t objects() const { return objects_.size(); }
  [[nodiscard]] Type type(Id id) const { return objects_[id].type; }

  // Of an integer of either sign, in two's complement.
  [[nodiscard]] std::uint64_t bits(Id id) const { return objects_[id].value; }
  // Each is empty for an object of another type. Integers are from 0 to 2^64 - 1.
  [[nodiscard]] std::optional<std::uint64_t> integer(Id id) const {
    return type(id) == Type::integer ? std::optional(objects_[id].value) : std::nullopt;
  }
  [[nodiscard]] std::optional<double> real(Id id) const;  // Of any number.
  [[nodiscard]] std::string_view text(Id id) const {
    if (type(id) != Type::text) return {};
    return std::string_view(texts_).substr(objects_[id].value, objects_[id].size);
  }
  std::span<const Id> list(Id id) { return visit(id, Type::list); }
  // `none` if it is no dict, or lacks the key.
  Id find(Id dict, std::string_view key);

  // Fails with the position of a list or a dict.
  template <typename... Args>
  [[noreturn]] void reject(Id container, fmt::format_string<Args...> format, Args&&... args) const {
    input_.reject_at(offset_of(container), format, std::forward<Args>(args)...);
  }

 private:
  friend class PickleMachine;

  struct Object {
    std::uint64_t value = 0;  // Or where its text or its items start.
    std::uint32_t size = 0;
    std::uint32_t room = 0;  // For items.
    std::uint64_t offset : 56 = 0;
    Type type : 8 = Type::none;
  };

  std::span<const Id> visit(Id id, Type wanted);
  [[nodiscard]] std::size_t offset_of(Id id) const { return objects_[id].offset; }

  Input& input_;
  std::vector<Object> objects_{1};
  std::vector<Id> items_;
  std::string texts_;
  Id root_ = none;
  std::size_t visits_left_ = 0;
};

}  // namespace snug
