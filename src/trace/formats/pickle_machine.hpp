// The opcodes are those that Python's pickletools module documents.
#pragma once

#include <algorithm>
#include <bit>
#include <limits>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "trace/formats/pickle.hpp"
#include "trace/formats/pickle_opcodes.hpp"
#include "trace/limits.hpp"

namespace snug {

// Fills a Pickle, by running the opcodes that make data.
class PickleMachine : PickleOpcodes {
 public:
  using Id = Pickle::Id;
  using Type = Pickle::Type;

  explicit PickleMachine(Pickle& pickle) : PickleOpcodes(pickle.input_), pickle_(pickle) {}

  Id run() {
    for (;;) {
      const std::uint8_t opcode = next_opcode();
      if (opcode == '.') break;
      if (!share(opcode) && !build(opcode) && !make_scalar(opcode)) refuse(opcode);
    }
    if (stack_.size() != 1 || !marks_.empty()) corrupt("it ends with unfinished objects");
    return stack_.back();
  }

 private:
  // Nearly all of a snapshot's opcodes are these.
  bool share(std::uint8_t opcode) {
    switch (opcode) {
      case 'h':
        recall(fixed<std::uint8_t>());
        break;
      case 'j':
        recall(fixed<std::uint32_t>());
        break;
      case 'g':
        recall(decimal<std::uint32_t>(line()));
        break;
      case 0x94:
        memo_.push_back(top());
        if (memo_.size() % mib == 0) check_count(memo_.size());
        break;
      case 'q':
        remember(fixed<std::uint8_t>());
        break;
      case 'r':
        remember(fixed<std::uint32_t>());
        break;
      case 'p':
        remember(decimal<std::uint32_t>(line()));
        break;
      case '2':
        push(top());
        break;
      default:
        return false;
    }
    return true;
  }

  bool build(std::uint8_t opcode) {
    switch (opcode) {
      case '(':
        mark();
        break;
      case ']':
      case ')':
      case 0x8f:
        make(Type::list);
        break;
      case '}':
        make(Type::dict);
        break;
      case 'a':
        extend(Type::list, last(1));
        break;
      case 's':
        extend(Type::dict, last(2));
        break;
      case 'e':
      case 0x90:
        extend(Type::list, pop_mark());
        break;
      case 'u':
        extend(Type::dict, pop_mark());
        break;
      case 'l':
      case 't':
      case 0x91:
        gather(Type::list, pop_mark());
        break;
      case 'd':
        gather(Type::dict, pop_mark());
        break;
      case 0x85:
      case 0x86:
      case 0x87:
        gather(Type::list, last(opcode - 0x84U));
        break;
      case '0':
        stack_.resize(!marks_.empty() && floor() == stack_.size() ? pop_mark() : last(1));
        break;
      case '1':
        stack_.resize(pop_mark());
        break;
      case 0x80:
        check_protocol(fixed<std::uint8_t>());
        break;
      case 0x95:
        fixed<std::uint64_t>();
        break;  // A frame's length is only a hint for buffering.
      default:
        return false;
    }
    return true;
  }

  bool make_scalar(std::uint8_t opcode) {
    switch (opcode) {
      case 'N':
        push(Pickle::none);
        break;
      case 0x88:
        make(Type::integer, 1);
        break;
      case 0x89:
        make(Type::integer, 0);
        break;
      case 'K':
        make(Type::integer, fixed<std::uint8_t>());
        break;
      case 'M':
        make(Type::integer, fixed<std::uint16_t>());
        break;
      case 'J':
        make_long(bytes(4));
        break;
      case 0x8a:
        make_long(bytes(fixed<std::uint8_t>()));
        break;
      case 0x8b:
        make_long(bytes(fixed<std::uint32_t>()));
        break;
      case 'I':
      case 'L':
        make_decimal(line());
        break;
      case 'G':
        make(Type::real, __builtin_bswap64(fixed<std::uint64_t>()));
        break;
      case 'F':
        make(Type::real, std::bit_cast<std::uint64_t>(decimal<double>(line())));
        break;
      case 0x8c:
      case 'C':
      case 'U':
        make_text(bytes(fixed<std::uint8_t>()));
        break;
      case 'X':
      case 'B':
      case 'T':
        make_text(bytes(fixed<std::uint32_t>()));
        break;
      case 0x8d:
      case 0x8e:
      case 0x96:
        make_text(bytes(fixed<std::uint64_t>()));
        break;
      case 'V':
        make_text(unescaped(line()));
        break;
      default:
        return false;
    }
    return true;
  }

  [[noreturn]] void refuse(std::uint8_t opcode) {
    constexpr std::string_view calling = "ciRboPQ\x81\x82\x83\x84\x92\x93";
    if (calling.find(static_cast<char>(opcode)) == std::string_view::npos) {
      corrupt(fmt::format("0x{:02x} is no opcode for data", opcode));
    }
    std::string name;
    if (opcode == 'c' || opcode == 'i') {
      name = std::string(line()) + ".";
      name += line();
    } else if (opcode == 0x93 && stack_.size() >= 2) {
      name = fmt::format("{}.{}", pickle_.text(stack_[stack_.size() - 2]), pickle_.text(top()));
    }
    reject(
        "the pickle asks for {} to be run; a snapshot is plain data, and snugalloc "
        "runs nothing from a file",
        name.empty() ? "code" : quote(name));
  }

  void check_protocol(unsigned protocol) const {
    if (protocol > 5) reject("pickle protocol {} is beyond 5, the last known", protocol);
  }

  // ---- The stack and the memo ----

  void push(Id id) {
    if (stack_.size() == limits::pickle_stack) [[unlikely]] {
      reject(
          "the pickle passes the limit of {} unfinished objects; is its nesting "
          "endless?",
          limits::pickle_stack);
    }
    stack_.push_back(id);
  }

  [[nodiscard]] std::size_t floor() const { return marks_.empty() ? 0 : marks_.back(); }

  // Where the last `count` objects start.
  [[nodiscard]] std::size_t last(std::size_t count) const {
    if (stack_.size() < floor() + count) corrupt("an opcode lacks its operands");
    return stack_.size() - count;
  }
  [[nodiscard]] Id top() const { return stack_[last(1)]; }

  void mark() {
    if (marks_.size() == limits::nesting) {
      reject("the nesting passes the limit of {} levels", limits::nesting);
    }
    marks_.push_back(stack_.size());
  }

  std::size_t pop_mark() {
    if (marks_.empty()) corrupt("an opcode lacks its mark");
    const std::size_t start = marks_.back();
    marks_.pop_back();
    return start;
  }

  void remember(std::size_t index) {
    // Each entry takes some bytes, so no pickler gets this far. It bounds the table.
    if (index > position()) corrupt(fmt::format("memo entry {} is out of range", index));
    if (index >= memo_.size()) memo_.resize(index + 1, forgotten);
    memo_[index] = top();
  }

  void recall(std::size_t index) {
    if (index >= memo_.size() || memo_[index] == forgotten) [[unlikely]] {
      corrupt(fmt::format("memo entry {} was never stored", index));
    }
    push(memo_[index]);
  }

  // ---- Objects ----

  void check_count(std::size_t count) const {
    if (count >= limits::pickle_objects) {
      reject("the pickle passes the limit of {} objects", limits::pickle_objects);
    }
    if (count / limits::pickle_objects_per_byte > pickle_.input_.stored_bytes_read()) {
      reject(
          "the pickle passes the limit of {} objects for each gzipped byte; to read "
          "it anyway, unpack it first",
          limits::pickle_objects_per_byte);
    }
  }

  Id add(Type type, std::uint64_t value = 0, std::size_t size = 0) {
    if (pickle_.objects_.size() % mib == 0) check_count(pickle_.objects_.size());
    pickle_.objects_.push_back(
        {value, static_cast<std::uint32_t>(size), 0, position() & (max_bytes - 1), type});
    return static_cast<Id>(pickle_.objects_.size() - 1);
  }

  void make(Type type, std::uint64_t value = 0) { push(add(type, value)); }

  void make_text(std::string_view text) {
    push(add(Type::text, pickle_.texts_.size(), text.size()));
    pickle_.texts_ += text;
  }

  // Two's complement, lowest byte first. One beyond 64 bits is of no use, and becomes none.
  void make_long(std::string_view digits) {
    const bool negative = !digits.empty() && static_cast<signed char>(digits.back()) < 0;
    if (digits.size() == 9 && digits.back() == 0) digits.remove_suffix(1);
    if (digits.size() > 8) {
      push(Pickle::none);
      return;
    }
    std::uint64_t value = negative ? ~std::uint64_t{0} : 0;
    std::ranges::copy(digits, reinterpret_cast<char*>(&value));
    make(negative ? Type::negative : Type::integer, value);
  }

  void make_decimal(std::string_view text) {
    if (text.ends_with('L')) text.remove_suffix(1);
    if (text.starts_with('-')) {
      make(Type::negative, static_cast<std::uint64_t>(decimal<std::int64_t>(text)));
    } else {
      make(Type::integer, decimal<std::uint64_t>(text));
    }
  }

  // Moves the stack's objects from `start` on into a container.
  void fill(Id id, std::size_t start) {
    Pickle::Object& object = pickle_.objects_[id];
    std::vector<Id>& items = pickle_.items_;
    const std::size_t count = stack_.size() - start;
    if (object.type == Type::dict && count % 2 != 0) corrupt("a key has no value");
    const std::size_t size = object.size + count;
    if (size > limits::pickle_objects) {
      reject("a list passes the limit of {} items", limits::pickle_objects);
    }
    if (size > object.room) {
      object.room = static_cast<std::uint32_t>(std::max<std::size_t>(size, 2UL * object.size));
      const std::size_t old = std::exchange(object.value, items.size());
      items.resize(items.size() + object.room);
      std::copy_n(items.data() + old, object.size, items.data() + object.value);
    }
    std::copy_n(stack_.data() + start, count, items.data() + object.value + object.size);
    object.size = static_cast<std::uint32_t>(size);
    stack_.resize(start);
  }

  void extend(Type type, std::size_t start) {
    if (start <= floor() || pickle_.type(stack_[start - 1]) != type) {
      corrupt(type == Type::list ? "it appends to what is no list" : "it sets a key of no dict");
    }
    fill(stack_[start - 1], start);
  }

  void gather(Type type, std::size_t start) {
    const Id id = add(type);
    fill(id, start);
    push(id);
  }

  static constexpr Id forgotten = std::numeric_limits<Id>::max();

  Pickle& pickle_;
  std::vector<Id> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Id> memo_;
};

}  // namespace snug
