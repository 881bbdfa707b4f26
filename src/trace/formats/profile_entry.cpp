#include "trace/formats/profile_entry.hpp"

#include <algorithm>
#include <charconv>

#include "trace/limits.hpp"

namespace snug {
namespace {

// "model.py(12): forward", or an operator's name.
FrameId frame_named(std::string_view name, Stacks& stacks) {
  const std::size_t close = name.find("): ");
  const std::size_t open = name.substr(0, close).rfind('(');
  if (close != std::string_view::npos && open != std::string_view::npos) {
    std::uint32_t line = 0;
    if (std::from_chars(&name[open + 1], &name[close], line).ptr == &name[close]) {
      return stacks.frame(name.substr(close + 3), name.substr(0, open), line);
    }
  }
  // The address in "<built-in method to of Tensor object at 0x7f00>" differs from call to call.
  const std::size_t address = name.starts_with('<') ? name.rfind(" at 0x") : std::string_view::npos;
  if (address == std::string_view::npos) return stacks.frame(name, "", 0);
  return stacks.frame(std::string(name.substr(0, address)) + ">", "", 0);
}

}  // namespace

void ProfileEntry::start(std::size_t offset) {
  offset_ = offset;
  fields_ = {};
  has_address_ = false;
  name_.clear();
  category_.clear();
}

void ProfileEntry::set(std::string_view key, bool of_args, const Scalar& value) {
  const auto field =
      static_cast<std::size_t>(std::ranges::find(field_names, key) - field_names.begin());
  const bool belongs_to_args = field >= bytes_field && field <= order_field;
  if (field == field_count || of_args != belongs_to_args) return;
  fields_.at(field) = value;
  if (field == addr_field) has_address_ = true;
}

std::int64_t ProfileEntry::whole(Field field, double least, double most) const {
  const Scalar& value = fields_.at(field);
  if (!value.bits || !value.real || *value.real < least || *value.real > most) {
    input_.reject_at(offset_, "a {} event has no '{}' that is a whole number in range", name_,
                     field_names.at(field));
  }
  return static_cast<std::int64_t>(*value.bits);
}

std::optional<std::size_t> ProfileEntry::total(Field field) const {
  const Scalar& value = fields_.at(field);
  return value.bits && *value.bits <= max_bytes ? value.bits : std::nullopt;
}

void ProfileEntry::add_event(Profile& profile, Stacks& stacks) const {
  if (name_ == "[memory]" || name_ == "[OutOfMemory]") {
    add_memory_event(profile);
  } else if (is_python_call() || category_ == "cpu_op" || category_ == "user_annotation") {
    add_call(profile, stacks);
  }
}

void ProfileEntry::add_call(Profile& profile, Stacks& stacks) const {
  const std::optional<double> start = fields_[ts_field].real;
  const std::optional<double> length = fields_[dur_field].real;
  if (!start || !length) return;
  profile.steps.note_end(name_, *start + *length);
  // Its number would give each step stacks of its own.
  if (StepFinder::is_profiler_step(name_)) return;
  profile.calls.push_back(
      {*start, *start + *length, fields_[tid_field].bits.value_or(0), frame_named(name_, stacks)});
}

void ProfileEntry::add_memory_event(Profile& profile) const {
  constexpr auto most = static_cast<double>(max_bytes);
  constexpr std::int64_t cpu = 0;
  const std::optional<double> time = fields_[ts_field].real;
  if (!time) input_.reject_at(offset_, "a {} event has no 'ts' that is a number", name_);
  const bool failed = name_ != "[memory]";
  TraceDevice device{"cpu", 0};
  if (whole(device_type_field, 0, 1000) != cpu) {
    const bool named = fields_[device_id_field].bits.has_value();
    device = {.index = named ? static_cast<int>(whole(device_id_field, -1, 1e6)) : 0};
  }
  std::optional<std::uint64_t> address;
  if (!failed && has_address_)
    address = static_cast<std::uint64_t>(whole(addr_field, -0x1p63, 0x1p64));
  profile.memory.push_back({*time, fields_[order_field].bits.value_or(0), offset_,
                            fields_[tid_field].bits.value_or(0), device, address,
                            whole(bytes_field, failed ? 0 : -most, failed ? 0x1p62 : most), failed,
                            total(allocated_field), total(reserved_field)});
}

void ProfileEntry::add_device(Profile& profile) const {
  const std::size_t capacity = total(capacity_field).value_or(0);
  const std::uint64_t index = fields_[id_field].bits.value_or(limits::devices);
  if (capacity > 0 && index < limits::devices)
    profile.capacities[static_cast<int>(index)] = capacity;
}

}  // namespace snug
