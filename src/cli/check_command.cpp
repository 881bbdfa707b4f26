#include "backend/registry.hpp"
#include "base/text.hpp"
#include "cli/check/adapters.hpp"
#include "cli/check/facts.hpp"
#include "cli/check/hardware.hpp"
#include "cli/commands.hpp"

namespace snug::cli {

int run_check(const CheckOptions& options, bool json) {
  const Deadline start = check::Clock::now();
  const Settings settings = settings_from_environment();
  const std::string backend = lowercase(options.backend.value_or(settings.backend));
  check_backend_name(backend);
  check::Findings findings{.facts = check::system_facts(settings)};

  // With any of these, no stream would ever be busy.
  for (const char* name : {"CUDA_LAUNCH_BLOCKING", "HIP_LAUNCH_BLOCKING", "AMD_SERIALIZE_KERNEL",
                           "AMD_SERIALIZE_COPY"})
    unsetenv(name);
  check::Adapters adapters(backend);
  check::check_hardware(backend, options.device, start, findings);
  adapters.finish(start + std::chrono::seconds(57), findings);

  json ? print_as_json(findings) : print_as_text(findings);
  const check::Outcome outcome = outcome_of_all(findings);
  if (outcome == check::Outcome::passed) return exit_done;
  return outcome == check::Outcome::failed ? exit_check_failed : exit_not_checked;
}

}  // namespace snug::cli
