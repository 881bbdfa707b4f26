// The pages of torch.cuda._memory_viz, whose script has a snapshot in base64.
#include <cstdio>
#include <new>

#include "base/text.hpp"
#include "trace/formats/formats.hpp"

namespace snug {
namespace {

constexpr std::string_view opening = R"("base64": ")";

// Up to the closing quote.
std::string read_base64(Input& input) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::array<std::size_t, 256> values{};
  for (std::size_t byte = 0; byte < values.size(); ++byte)
    values.at(byte) = digits.find(static_cast<char>(byte));

  std::string bytes;
  std::size_t bits = 0;
  for (int count = 0;; input.skip(1)) {
    if (input.peek().empty()) input.reject_at(input.offset(), "the page is cut short");
    const char next = input.peek().front();
    if (next == '"' || next == '=') return bytes;
    const std::size_t value = values.at(static_cast<unsigned char>(next));
    if (value >= digits.size())
      input.reject_at(input.offset(), "the snapshot in the page is damaged");
    bits = (bits << 6) | value;
    count += 6;
    if (count < 8) continue;
    count -= 8;
    bytes += static_cast<char>(bits >> count);
  }
}

}  // namespace

bool is_page(std::string_view start) {
  const std::string tag = lowercase(trimmed(start).substr(0, 9));
  return tag == "<!doctype" || tag.starts_with("<html") || tag.starts_with("<?xml") ||
         tag.starts_with("<svg");
}

void read_page(Input& input, TraceSet& traces) {
  constexpr std::size_t head_size = 16 * kib;
  const std::string_view head = input.peek(head_size).substr(0, head_size);
  const std::size_t place = head.find(opening);
  if (place == std::string_view::npos) {
    const bool is_timeline = head.find("Memory Timeline") != std::string_view::npos;
    input.reject_at(0,
                    "the file is {}, not a trace; export {}, or a snapshot with "
                    "torch.cuda.memory._dump_snapshot",
                    is_timeline ? "a picture of PyTorch's memory timeline" : "a web page",
                    is_timeline ? "the same profile with export_chrome_trace"
                                : "a profile with export_chrome_trace");
  }
  input.skip(place + opening.size());
  std::string pickle = read_base64(input);
  pickle.erase(pickle.find_last_not_of('\0') + 1);  // PyTorch pads it.
  if (pickle.empty()) input.reject_at(input.offset(), "the snapshot in the page is empty");
  std::FILE* file = fmemopen(pickle.data(), pickle.size(), "rb");
  if (file == nullptr) throw std::bad_alloc();
  Input inner(file, "the snapshot in " + input.name());
  read_snapshot(inner, traces);
}

}  // namespace snug
