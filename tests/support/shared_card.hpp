// A simulated device whose capacity several real processes share.
#pragma once

#include <pthread.h>

#include <csignal>

#include "backend/sim/sim_backend.hpp"
#include "base/check.hpp"

namespace snug {

// What each process has taken. It must lie in shared memory.
class SharedCard {
 public:
  static constexpr std::size_t capacity = 4 * gib;
  static constexpr const char* identity = "shared card";

  struct Account {
    std::atomic<std::size_t> bytes = 0;
    std::atomic<int> releases_to_live = 0;  // If set, the process is killed in the last of them.
    bool is_open = false;
  };

  // A process may be killed while it holds the lock.
  SharedCard() {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&mutex_, &attributes);
  }

  // These two are for one process, which starts and buries the others.
  Account& open_account() {
    auto* const account = std::ranges::find(accounts_, false, &Account::is_open);
    SNUG_CHECK(account != accounts_.end());
    account->is_open = true;
    return *account;
  }
  static void close_account(Account& account) {
    account.bytes = 0;
    account.is_open = false;
  }

  bool charge(Account& account, std::size_t size) {
    if (pthread_mutex_lock(&mutex_) == EOWNERDEAD) pthread_mutex_consistent(&mutex_);
    const bool fits = size <= free();
    if (fits) account.bytes += size;
    pthread_mutex_unlock(&mutex_);
    return fits;
  }

  [[nodiscard]] std::size_t free() const {
    std::size_t taken = 0;
    for (const Account& account : accounts_) taken += account.bytes;
    return minus_or_zero(capacity, taken);
  }

 private:
  pthread_mutex_t mutex_{};
  std::array<Account, 16> accounts_;
};

// Charges what `sim` hands out to an account.
class ChargedMemory final : public Memory {
 public:
  ChargedMemory(Memory& memory, SharedCard& card, SharedCard::Account& account)
      : memory_(memory), card_(card), account_(account) {}

  MemoryInfo info() override { return {card_.free(), SharedCard::capacity}; }
  Address allocate(std::size_t size) override {
    charge(size);
    return memory_.allocate(size);
  }
  void release(Address address, std::size_t size) override {
    memory_.release(address, size);
    refund(size);
  }
  PageHandle create_page(std::size_t size) override {
    charge(size);
    return memory_.create_page(size);
  }
  void release_page(PageHandle page, std::size_t size) override {
    memory_.release_page(page, size);
    refund(size);
  }

  [[nodiscard]] MemoryTraits traits() const override { return memory_.traits(); }
  Address reserve(std::size_t size) override { return memory_.reserve(size); }
  void unreserve(Address address, std::size_t size) override { memory_.unreserve(address, size); }
  void map(Address address, std::size_t size, PageHandle page) override {
    memory_.map(address, size, page);
  }
  void set_access(Address address, std::size_t size) override { memory_.set_access(address, size); }
  void unmap(Address address, std::size_t size) override { memory_.unmap(address, size); }

 private:
  void charge(std::size_t size) {
    if (!card_.charge(account_, size)) fail(Cause::out_of_memory, "the shared card is full");
  }
  void refund(std::size_t size) {
    if (account_.releases_to_live == 1) raise(SIGKILL);
    if (account_.releases_to_live > 0) --account_.releases_to_live;
    account_.bytes -= size;
  }

  Memory& memory_;
  SharedCard& card_;
  SharedCard::Account& account_;
};

class ChargedDevice final : public Device {
 public:
  ChargedDevice(Device& device, SharedCard& card, SharedCard::Account& account)
      : device_(device), memory_(device.memory(Kind::device), card, account) {}

  Memory& memory(Kind kind) override {
    return kind == Kind::device ? memory_ : device_.memory(kind);
  }

  [[nodiscard]] std::string name() const override { return device_.name(); }
  Streams& streams() override { return device_.streams(); }
  Transfers& transfers() override { return device_.transfers(); }
  void register_host(Span span, bool read_only) override { device_.register_host(span, read_only); }
  void unregister_host(Span span) override { device_.unregister_host(span); }
  Address device_address(Address host) override { return device_.device_address(host); }
  bool can_access(int peer) override { return device_.can_access(peer); }
  void enable_access(int peer) override { device_.enable_access(peer); }

 private:
  Device& device_;
  ChargedMemory memory_;
};

// One process's view of the card.
class SharedCardBackend final : public Backend {
 public:
  SharedCardBackend(SharedCard& card, SharedCard::Account& account)
      : device_(machine.device(0), card, account) {}

  [[nodiscard]] const char* name() const override { return machine.name(); }
  [[nodiscard]] int device_count() const override { return 1; }
  Device& device(int /*index*/) override { return device_; }
  [[nodiscard]] std::string identity(int /*index*/) const override { return SharedCard::identity; }
  std::optional<Origin> origin_of(Address address) override { return machine.origin_of(address); }

  sim::SimBackend machine{{.capacity = SharedCard::capacity}};

 private:
  ChargedDevice device_;
};

}  // namespace snug
