// Who holds what, at one moment. Every text in it is printable.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "features/neighbours/protocol.hpp"

namespace snug::cli::top {

using neighbours::Figures;

struct FigureName {
  std::uint64_t Figures::* member;
  std::string_view key;  // In JSON, and in its metric's name.
  std::string_view help;
  bool only_grows = false;
};

inline constexpr std::array<FigureName, 11> figure_names{{
    {&Figures::live, "live_bytes", "Requested and not freed."},
    {&Figures::cached, "cached_bytes", "Held and reusable."},
    {&Figures::pending, "pending_bytes", "Freed, and waiting for a stream."},
    {&Figures::held, "held_bytes", "Taken from the driver by the heap."},
    {&Figures::spilled, "spilled_bytes", "Host memory that backs device addresses."},
    {&Figures::sleeping, "sleeping_bytes", "In the buffers of pools that are asleep."},
    {&Figures::pinned, "pinned_bytes", "Pinned memory that is held on the host."},
    {&Figures::outside, "outside_bytes", "Taken from the driver by libraries, outside the heap."},
    {&Figures::given, "given_bytes", "Given back for neighbours.", true},
    {&Figures::shortages, "shortages", "Times that memory was short.", true},
    {&Figures::out_of_memory, "out_of_memory_errors", "Requests that failed.", true},
}};

struct Portion {
  std::uint64_t bytes = 0;
  std::uint64_t sleeping = 0;  // Of those.
};
using Portions = std::map<std::string, Portion>;

// On one device, with all of its allocators together.
struct Process {
  enum class State : std::uint8_t { answered, silent, stopped, foreign, other };

  [[nodiscard]] bool has_figures() const { return state == State::answered; }
  [[nodiscard]] std::string_view state_name() const {
    constexpr std::array names{"answered", "silent", "stopped", "foreign", "other"};
    return names.at(static_cast<std::size_t>(state));
  }
  // On the device, by the best figure that there is.
  [[nodiscard]] std::uint64_t taken() const {
    return by_driver.value_or(figures.held + figures.outside);
  }
  // Mostly the driver's context.
  [[nodiscard]] std::optional<std::uint64_t> unaccounted() const {
    if (!has_figures() || !by_driver) return {};
    return minus_or_zero(*by_driver, figures.held + figures.outside);
  }

  int pid = 0;  // Zero if it is unknown.
  State state = State::answered;
  std::string name;
  std::string command;
  std::optional<std::uint64_t> by_driver;
  // The rest is empty unless it has answered.
  Figures figures;
  Portions tags;
  Portions libraries;
  Portions lines;
  std::vector<neighbours::Sample> history;  // Newest first.
  bool is_recording = false;
  std::chrono::milliseconds age{};  // Of the figures.
};

struct Device {
  // What is used, and is in no process's figures.
  [[nodiscard]] std::optional<std::uint64_t> unaccounted() const {
    std::optional<std::uint64_t> rest = used;
    for (const Process& process : processes) {
      if (rest) rest = minus_or_zero(*rest, process.taken());
    }
    return rest;
  }

  std::string id;  // Empty for the processes whose device is unknown.
  std::string name;
  std::optional<std::uint64_t> total;
  std::optional<std::uint64_t> used;  // By the driver's figures.
  std::size_t unmatched = 0;          // How many processes the driver lists, if not by our numbers.
  std::vector<Process> processes;
};

struct Survey {
  std::vector<Device> devices;
  std::vector<std::string> warnings;
};

}  // namespace snug::cli::top
