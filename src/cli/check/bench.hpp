#pragma once

#include <map>

#include "cli/check/child.hpp"
#include "cli/check/words.hpp"
#include "features/instance.hpp"

namespace snug::cli::check {

// With less free than these, a check might take the memory that a running job is about to need. The
// second includes the driver's context for one more process.
inline constexpr std::size_t room_for_a_check = 256 * mib;
inline constexpr std::size_t room_for_a_process = 896 * mib;

// Ends the check, as unchecked, if there is less.
void require_room(std::size_t free, std::size_t needed);

// What the checks of one process share: the driver, and the allocator of the check under way.
class Bench {
 public:
  struct Station {
    Device& device;
    std::unique_ptr<Words> words;
    std::string why_no_kernels;  // Empty if the words are verified by kernels.
  };

  explicit Bench(std::string backend) : backend_name_(std::move(backend)) {}

  Backend& backend();
  // Starts the device on first use.
  Station& station(int index);

  // An allocator that knows nothing of the user's settings or neighbours. It outlasts the check, so
  // that a failure is reported before a broken driver is asked to clean up.
  Instance& open(const Settings& settings);
  void close();

  // The second process of the sharing check, which has to be forked before the driver starts.
  std::optional<Child> partner;

 private:
  std::string backend_name_;
  std::shared_ptr<Backend> backend_;
  std::map<int, Station> stations_;
  std::unique_ptr<Instance> allocator_;
};

}  // namespace snug::cli::check
