#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trace/formats/profile.hpp"

namespace snug {

// One object of a profile's "traceEvents" or "deviceProperties", and what it means. Its keys come
// in any order, so they are kept until it ends.
class ProfileEntry {
 public:
  struct Scalar {
    std::optional<double> real;
    std::optional<std::uint64_t> bits;  // Of a whole number, in two's complement.
  };

  explicit ProfileEntry(const Input& input) : input_(input) {}

  // Forgets the last one. Errors give this offset.
  void start(std::size_t offset);
  void set_name(const std::string& name) { name_ = name; }
  void set_category(const std::string& category) { category_ = category; }
  // Passes over keys that are of no use.
  void set(std::string_view key, bool of_args, const Scalar& value);

  [[nodiscard]] bool is_python_call() const { return category_ == "python_function"; }

  // These add nothing if the entry is of no use.
  void add_event(Profile& profile, Stacks& stacks) const;
  void add_device(Profile& profile) const;

 private:
  // The keys of an event, of its "args", and of an entry of "deviceProperties".
  enum Field : std::uint8_t {
    ts_field,
    dur_field,
    tid_field,
    bytes_field,
    addr_field,
    device_type_field,
    device_id_field,
    allocated_field,
    reserved_field,
    order_field,
    id_field,
    capacity_field,
    field_count,
  };
  static constexpr std::array<std::string_view, field_count> field_names{"ts",
                                                                         "dur",
                                                                         "tid",
                                                                         "Bytes",
                                                                         "Addr",
                                                                         "Device Type",
                                                                         "Device Id",
                                                                         "Total Allocated",
                                                                         "Total Reserved",
                                                                         "Ev Idx",
                                                                         "id",
                                                                         "totalGlobalMem"};

  [[nodiscard]] std::int64_t whole(Field field, double least, double most) const;
  [[nodiscard]] std::optional<std::size_t> total(Field field) const;
  void add_call(Profile& profile, Stacks& stacks) const;
  void add_memory_event(Profile& profile) const;

  const Input& input_;
  std::size_t offset_ = 0;
  std::array<Scalar, field_count> fields_{};
  bool has_address_ = false;  // Of any type.
  std::string name_;
  std::string category_;
};

}  // namespace snug
