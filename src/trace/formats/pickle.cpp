#include "trace/formats/pickle.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "trace/formats/formats.hpp"
#include "trace/formats/pickle_machine.hpp"
#include "trace/limits.hpp"

namespace snug {

// Protocols 0 and 1 have no header, so those are known by an empty dict or list that is memoised.
bool is_pickle(std::string_view start) {
  return std::ranges::any_of(std::array{"\x80", "(dp0\n", "(lp0\n", "}q", "]q"},
                             [&](const char* magic) { return start.starts_with(magic); });
}

Pickle::Pickle(Input& input) : input_(input) {
  root_ = PickleMachine(*this).run();
  visits_left_ = mib + (limits::pickle_visits_per_byte * input.offset());
}

std::optional<double> Pickle::real(Id id) const {
  const std::uint64_t value = objects_[id].value;
  if (type(id) == Type::integer) return static_cast<double>(value);
  if (type(id) == Type::negative) return static_cast<double>(static_cast<std::int64_t>(value));
  return type(id) == Type::real ? std::optional(std::bit_cast<double>(value)) : std::nullopt;
}

std::span<const Pickle::Id> Pickle::visit(Id id, Type wanted) {
  const Object& object = objects_[id];
  if (object.type != wanted) return {};
  if (object.size >= visits_left_) {
    reject(id,
           "shared references make the pickle stand for more than {} times its size, which is "
           "the limit",
           limits::pickle_visits_per_byte);
  }
  visits_left_ -= object.size + 1;
  return {items_.data() + object.value, object.size};
}

// As in Python, the last of equal keys counts.
Pickle::Id Pickle::find(Id dict, std::string_view key) {
  const std::span<const Id> items = visit(dict, Type::dict);
  for (std::size_t i = items.size(); i > 0; i -= 2) {
    if (objects_[items[i - 2]].size == key.size() && text(items[i - 2]) == key) return items[i - 1];
  }
  return none;
}

}  // namespace snug
