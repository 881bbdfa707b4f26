#pragma once

#include "features/contexts/contexts.hpp"
#include "features/copies/registrations.hpp"
#include "features/debug/debugging.hpp"
#include "features/neighbours/neighbours.hpp"
#include "features/recording/dumps.hpp"
#include "features/recording/recording.hpp"
#include "features/sharing/exporter.hpp"
#include "features/sharing/importer.hpp"
#include "features/spilling/spilling.hpp"

namespace snug {

// One allocator: a runtime with all its features.
class Instance final : public Runtime {
 public:
  explicit Instance(const Settings& chosen) : Instance(open_backend(chosen.backend), chosen) {}
  Instance(std::shared_ptr<Backend> opened, Settings chosen)
      : Runtime(std::move(opened), std::move(chosen)) {
    // The recording and the neighbours come after all that may keep a heap from starting.
    open({&debugging, &attachments, &graphs, &contexts, &sleeping, &exporter, &spilling, &recording,
          &dumps, &importer, &registrations, &neighbours});
  }
  ~Instance() {
    report_on_failure([&] { close(); });
  }

  Attachments attachments{*this};
  Graphs graphs{*this, attachments, [this] { importer.sweep(); }};
  Contexts contexts{*this};
  SleepingPools sleeping{*this, graphs};
  Debugging debugging{*this, sleeping};
  recording::Recording recording{*this};
  recording::Dumps dumps{*this};
  spilling::Spilling spilling{*this, graphs, recording.flag()};
  Registrations registrations{graphs};
  sharing::Importer importer{*this, graphs};
  sharing::Exporter exporter{*this};
  neighbours::Neighbours neighbours{{*this, spilling, recording}};
};

}  // namespace snug
