#include "cli/check/adapters.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "cli/check/bench.hpp"
#include "cli/run_setup.hpp"

namespace snug::cli::check {
namespace {

// Each Python has a process group of its own, so the terminal's signals miss its compiler.
std::array<std::atomic<pid_t>, frameworks.size()> python_groups;

void end_with_groups(int signal) {
  for (const pid_t group : python_groups) {
    if (group != 0) kill(-group, SIGKILL);
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

// An installed package lies in PREFIX/lib/python3.N/site-packages, and loads only in that version.
std::vector<std::string> pythons_for(const fs::path& package) {
  const fs::path library = package.parent_path().parent_path();
  const std::string name = library.filename();
  if (!name.starts_with("python3")) return {"python3"};
  return {library.parent_path().parent_path() / "bin" / name, name, "python3"};
}

void become_python(const fs::path& package, const char* framework, const std::string& backend) {
  setenv("SNUGALLOC_CONF", fmt::format("backend:{},neighbours:off", backend).c_str(), 1);
  unsetenv("SNUGALLOC_SUMMARY");
  const fs::path script = package / "_check.py";
  for (const std::string& python : pythons_for(package))
    execlp(python.c_str(), python.c_str(), script.c_str(), framework, backend.c_str(), nullptr);
  tell_parent(message_of(Stop(Outcome::skipped, "cannot run python3: {}", std::strerror(errno))));
}

// Tells the process where to allocate, and gives what became of that.
Json allocate_in(Child& python, const Findings& findings, Deadline end) {
  const auto free_on = [](const Json& device) {
    return device.value("free_bytes", std::size_t{0});
  };
  Json request{{"backend", findings.backend}, {"device", 0}};
  // With no device, a framework may still bring a runtime that finds one.
  if (!findings.devices.empty()) {
    const Json& roomiest = *std::ranges::max_element(findings.devices, {}, free_on);
    if (free_on(roomiest) < room_for_a_process)
      return message_of(Stop(Outcome::unchecked, "it loads, but no device has room for it"));
    request["device"] = roomiest.at("index");
  }
  python.tell(request);
  const Deadline hung_at = Clock::now() + std::chrono::seconds(30);
  return python.wait(std::min(hung_at, end),
                     hung_at <= end
                         ? Stop(Outcome::failed, "it hung on the device")
                         : Stop(Outcome::unchecked, "it loads, but the minute was over"));
}

Json follow(Child& python, Findings& findings, Deadline end) {
  const Stop still_loading(Outcome::unchecked,
                           "it was still loading after a minute; if it was being compiled, run a "
                           "job with 'snugalloc run' once, and check again");
  for (;;) {
    Json message = python.wait(end, still_loading);
    if (message.contains("outcome")) return message;
    if (message.contains("loaded")) return allocate_in(python, findings, end);
    const auto fact = message.at("fact").get<Facts::value_type>();
    if (std::ranges::count(findings.facts, fact) == 0) findings.facts.push_back(fact);
  }
}

}  // namespace

Adapters::Adapters(const std::string& backend) {
  const fs::path package = find_package();
  if (package.empty()) return;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, end_with_groups) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
  for (const auto& framework : frameworks) {
    children_.emplace_back([&] { become_python(package, framework.first, backend); });
    python_groups.at(children_.size() - 1) = children_.back().pid();
  }
}

void Adapters::finish(Deadline end, Findings& findings) {
  for (const auto& [module, name] : frameworks) {
    if (children_.empty()) {
      const Stop lack(Outcome::skipped, "this command came without the Python package");
      findings.results.push_back(result_of({names::adapter(name)}, message_of(lack)));
      continue;
    }
    const Json message = follow(children_.front(), findings, end);
    findings.results.push_back(
        result_of({names::adapter(name)}, message, children_.front().take_output()));
    python_groups.at(frameworks.size() - children_.size()) = 0;
    children_.pop_front();
  }
}

}  // namespace snug::cli::check
