#pragma once

#include <cstdlib>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <string_view>
#include <vector>

#include "model/dice.hpp"
#include "model/faults.hpp"
#include "model/ledger.hpp"
#include "model/require.hpp"
#include "support/picture.hpp"

namespace snug::model {

// What spilling learns of the program's kernels.
enum class Launches : std::uint8_t {
  unseen,
  named,  // Each passes the gate, as under the driver hooks, and names what it touches.
  vague,  // The same, but it names all, some or none of that, and other things too.
};

struct Setup {
  sim::Options machine;
  Settings settings;
  bool watched = false;  // By an observer of device 0, whose heap then never takes the fast path.
  Launches launches = Launches::unseen;
};

// A stream. Each device has its default stream, the thread's, and three that come and go.
struct Lane {
  static constexpr std::size_t per_device = 5;
  static constexpr std::size_t first_created = 2;

  std::uint64_t number = 0;  // Never used again, and never zero.
  int device = 0;
  StreamHandle handle = nullptr;
  bool created = false;
  bool attached = false;
};

struct Order {
  std::size_t size = 1;
  std::size_t lane = 0;
  std::size_t alignment = 0;
  Kind kind = Kind::device;
  bool for_host = false;
  bool any_stream = false;
  bool used = true;
  PoolId pool = no_pool;
  bool as_threads_pool = false;
  Address address = 0;
};

enum class Way : std::uint8_t {
  own_stream,
  other_stream,  // Its own is recorded first, if it was used there.
  pluggable,     // With whatever handle, as PyTorch's pluggable allocator may.
  as_allocated,
  after_unannounced_use,  // The same, with a kernel of the other stream still queued.
  deferred,
  handed_over,
};

struct PoolPlan {
  bool for_graphs = false;
  bool may_sleep = false;
  bool keeps_pages = false;
  bool own_source = false;
  StrategyName strategy = StrategyName::automatic;
  Spill spill = Spill::as_needed;

  [[nodiscard]] bool stays_on_device() const { return spill == Spill::never || keeps_pages; }
};

enum class Limit : std::uint8_t { hard, memory, cache, release_threshold, wired };

// A program on a simulated machine, which calls the C API by its rules and throws on the first
// thing that is wrong. Each operation puts up with just the refusals that the state of things
// allows. After a planned fault it checks everything, and requires that the call then works.
class User {
 public:
  explicit User(const Setup& setup);
  ~User();
  User(const User&) = delete;
  User& operator=(const User&) = delete;

  // ---- Buffers and streams. Lanes are given by index. ----

  Address allocate(const Order& order);  // Zero if refused.
  void free(Address address, Way way = Way::own_stream, std::size_t other_lane = 0);
  void use_on(Address address, std::size_t lane, bool as_any_stream = false);
  void fill(Address address, std::size_t lane, std::byte value, bool wait = false);
  void copy(Address to, Address from, std::size_t lane, bool wait = false);
  void hint(Address address, std::size_t lane);
  void misuse(Address address);
  void register_and_unregister(int device);
  void enable_peer(int device, int peer);
  void finish_work(std::size_t lane, std::size_t kernels);
  void synchronize(std::size_t lane);
  // Destroys a stream with its work unfinished. The new one may get its handle.
  void replace_stream(std::size_t lane, bool attach);

  // ---- Limits and statistics ----

  void trim(int device, Kind kind, std::size_t keep);
  // As the thread for `idle_reclaim` does.
  void look_for_unused_memory();
  void set_limit(int device, Kind kind, Limit limit, std::size_t bytes);
  // `hook` runs when an allocation is about to fail, and may do any operation on buffers.
  void add_pressure_hook(std::function<void()> hook);
  void reset_history();
  void start_or_stop_recording();

  // ---- Pools, graphs, sleep and sharing ----

  PoolId create_pool(const PoolPlan& plan);
  void release_pool(PoolId pool);
  void begin_capture(PoolId pool, std::size_t lane);
  void end_capture();
  void launch_graphs(PoolId pool, std::size_t lane);
  void sleep(bool keep_contents);
  void wake();
  void share(Address address, std::size_t lane);
  void close_oldest_import();

  // ---- Spilling ----

  // One kernel, on the first buffer's own stream, that touches those buffers that are of it.
  void run_kernel(const std::vector<Address>& addresses, Launch::Kind kind = Launch::Kind::kernel);
  // Frees a buffer just before a launch that names it, and another.
  void free_and_read(Address temporary, Address other);
  void make_resident(int device, const std::vector<Address>& addresses);
  void set_stalled(std::size_t lane, bool stalled);
  void expose(Address address);
  std::size_t bytes_on_host(Address address) { return ledger_.host_bytes(*ledger_.find(address)); }

  void check();
  // Gives everything up, and requires that the driver then has all back, before and after the end.
  void finish();

  Faults& faults() { return faults_; }
  sim::SimBackend& machine() { return *machine_; }
  [[nodiscard]] const std::vector<Buffer>& buffers() const { return ledger_.buffers(); }
  [[nodiscard]] const std::vector<Lane>& lanes() const { return lanes_; }
  [[nodiscard]] const std::map<PoolId, PoolPlan>& pools() const { return pools_; }
  [[nodiscard]] bool capturing() const { return capture_.has_value(); }
  [[nodiscard]] std::size_t capturing_lane() const { return capture_.value_or(Capturing{}).lane; }
  // A stream that was captured, or that shares its id with one, may get what a graph has freed.
  [[nodiscard]] bool safe_from_graphs(std::size_t lane) const {
    return setup_.machine.stream_ids && !ever_captured_.contains(lanes_[lane].number);
  }
  [[nodiscard]] std::size_t imports() const { return imports_.size(); }
  snug_tag_info tag_info();
  // How often each kind of thing has really happened.
  [[nodiscard]] const std::map<std::string_view, std::uint64_t>& operations() const {
    return operations_;
  }

 private:
  struct Capturing {
    PoolId pool = no_pool;
    std::size_t lane = 0;
  };

  // Memory that a graph writes at each launch.
  struct Graph {
    PoolId pool = no_pool;
    int device = 0;
    std::vector<Region> regions;
  };

  static constexpr const char* tag = "night";

  template <typename Call>
  snug_status call(const Call& once) {
    const Faults::Outcome outcome = faults_.attempt(once);
    follow_moves();
    if (!outcome.struck || outcome.status == SNUG_OK) return outcome.status;
    log("failed: {}", snug_last_error());
    ++operations_["failure"];
    check();
    const snug_status status = once();
    follow_moves();
    return status;
  }

  template <typename... Args>
  void log(fmt::format_string<Args...> format, Args&&... args) const {
    if (logging_) fmt::print("{}\n", fmt::format(format, std::forward<Args>(args)...));
  }

  snug_allocator* handle(Kind kind = Kind::device, bool for_host = false);
  sim::SimDevice& device_of(const Lane& lane) { return machine_->device(lane.device); }
  [[nodiscard]] bool captured(const Lane& lane) const {
    return capture_ && &lane == &lanes_[capture_->lane];
  }
  [[nodiscard]] const Lane* lane_numbered(std::uint64_t number) const;
  // Stream order may need an event that a capture forbids.
  [[nodiscard]] bool excused_by_capture(snug_status status) const {
    return status == SNUG_ERROR_UNSUPPORTED && capturing() && last_error_has("captur");
  }
  void launch(const Region& region, const Lane& lane);
  void queue(std::span<const Region* const> regions, const Lane& lane, Launch::Kind kind);
  std::vector<Address> words_for(std::span<const Region* const> regions);
  void announce(const Launch& launch, const std::function<void()>& enqueue);
  [[nodiscard]] bool may_run_again(const Buffer& buffer) const;
  // The first and the last byte of all that graphs use, whether it is live or free.
  std::vector<std::byte> bytes_of_graphs();
  // Requires that only pages which may move have done so, and with their contents.
  void follow_moves();
  void check_peaks();
  [[nodiscard]] std::size_t spill_limit() const;
  snug_status request(const Order& order, void*& pointer);
  [[nodiscard]] bool may_refuse(const Order& order, snug_status status) const;
  void check_shortage(const Order& order);
  void check_new(const Buffer& buffer, const Order& order);
  snug_status free_in_this_way(const Buffer& buffer, Way way, StreamHandle stream);
  void free_deferred(Address address, unsigned flags);
  void follow_graphs_to_new_pages();
  void wait_for_the_exporter();
  void give_everything_up();
  bool driver_has_all_back();
  void destroy();

  const Setup setup_;
  const std::size_t files_;
  Moment looked_at_;
  const bool logging_ = std::getenv("SNUG_MODEL_LOG") != nullptr;
  const std::shared_ptr<sim::SimBackend> machine_;
  Faults faults_;
  Picture picture_;
  std::function<void()> hook_;
  bool hook_may_run_ = false;
  std::unique_ptr<Handles> handles_;
  std::unique_ptr<Handles> guest_;  // Stands for another process.
  Ledger ledger_;
  std::uint64_t last_lane_ = 0;
  std::uint64_t stamps_ = 0;
  std::vector<Lane> lanes_;
  std::map<PoolId, PoolPlan> pools_;
  std::vector<Graph> graphs_;
  std::optional<Capturing> capture_;
  std::set<std::uint64_t> ever_captured_;
  std::list<Region> imports_;
  std::optional<snug_ticket> forged_ticket_;
  Dice words_dice_{0};
  std::set<int> reached_by_peers_;
  std::uint64_t moves_seen_ = 0;
  bool ever_stalled_ = false;
  bool asleep_ = false;
  bool recording_ = false;
  bool had_pools_ = false;
  std::map<std::string_view, std::uint64_t> operations_;
};

}  // namespace snug::model
