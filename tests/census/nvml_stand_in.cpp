// NVML, for the machine that SNUG_TEST_NVML describes in these words:
//   device UUID NAME TOTAL USED
//   instance UUID NAME TOTAL USED    Of the last device, which is then in MIG mode.
//   compute PID USED, graphics PID USED    On the last device or instance.
//   growing    Its processes triple with each of the next two calls that list them.
//   fail CALL CODE    For it, or for the machine if there is none yet.
#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <list>
#include <map>
#include <sstream>
#include <vector>

#include "backend/cuda/nvml_abi.hpp"

using namespace snug::nvml;

namespace {

constexpr Result error_uninitialized = 1;
constexpr Result error_invalid_argument = 2;

struct Part {
  std::string uuid;
  std::string name;
  Memory memory;
  std::map<std::string, std::vector<ProcessInfo>> processes;
  std::map<std::string, Result> results;
  int growths = 0;
  std::list<Part> parts;
};

std::atomic<int> starts;
thread_local Part machine;

void read_machine() {
  machine = {};
  const char* text = std::getenv("SNUG_TEST_NVML");
  std::istringstream words(text != nullptr ? text : "");
  Part* last = &machine;
  for (std::string word; words >> word;) {
    if (word == "device" || word == "instance") {
      last = &(word == "device" ? machine : machine.parts.back()).parts.emplace_back();
      words >> last->uuid >> last->name >> last->memory.total >> last->memory.used;
    } else if (word == "growing") {
      last->growths = 2;
    } else if (word == "fail") {
      words >> word;
      words >> last->results[word];
    } else {
      ProcessInfo& process = last->processes[word].emplace_back();
      words >> process.pid >> process.used;
    }
  }
}

Result copy_text(const std::string& text, char* to, unsigned size) {
  if (text.size() >= size) return error_insufficient_size;
  std::copy_n(text.c_str(), text.size() + 1, to);
  return success;
}

Result pick(Part& whole, unsigned index, Part** part) {
  if (index >= whole.parts.size()) return error_not_found;
  *part = &*std::next(whole.parts.begin(), index);
  return (*part)->results["handle"];
}

Result list(Part& part, const std::string& kind, unsigned* count, ProcessInfo* to) {
  if (const Result result = part.results[kind]; result != success) return result;
  std::vector<ProcessInfo>& processes = part.processes[kind];
  if (part.growths-- > 0) {
    for (auto more = 2 * processes.size(); more > 0; --more)
      processes.push_back({processes.back().pid + 1, 1});
  }
  const unsigned room = *count;
  *count = static_cast<unsigned>(processes.size());
  if (room < *count) return error_insufficient_size;
  std::ranges::copy(processes, to);
  return success;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage): these are NVML's names.
extern "C" {

int nvml_stand_in_starts() {
  return starts;
}

const char* nvmlErrorString(Result /*result*/) {
  return "Planted error";
}

Result nvmlInit_v2() {
  read_machine();
  if (machine.results["init"] == success) ++starts;
  return machine.results["init"];
}

Result nvmlDeviceGetCount_v2(unsigned* count) {
  if (starts == 0) return error_uninitialized;
  read_machine();
  *count = static_cast<unsigned>(machine.parts.size());
  return machine.results["count"];
}

Result nvmlDeviceGetHandleByIndex_v2(unsigned index, Handle* device) {
  return pick(machine, index, reinterpret_cast<Part**>(device));
}

Result nvmlDeviceGetMigMode(Handle device, unsigned* mode, unsigned* next_mode) {
  if (static_cast<Part*>(device)->parts.empty()) return error_not_supported;
  *mode = *next_mode = mig_enabled;
  return success;
}

Result nvmlDeviceGetMaxMigDeviceCount(Handle /*device*/, unsigned* count) {
  *count = 7;
  return success;
}

// Every other slot is empty.
Result nvmlDeviceGetMigDeviceHandleByIndex(Handle device, unsigned slot, Handle* instance) {
  if (slot % 2 == 0) return error_not_found;
  return pick(*static_cast<Part*>(device), slot / 2, reinterpret_cast<Part**>(instance));
}

Result nvmlDeviceGetUUID(Handle device, char* uuid, unsigned size) {
  return copy_text(static_cast<Part*>(device)->uuid, uuid, size);
}

Result nvmlDeviceGetName(Handle device, char* name, unsigned size) {
  return copy_text(static_cast<Part*>(device)->name, name, size);
}

Result nvmlDeviceGetMemoryInfo_v2(Handle device, Memory* memory) {
  if (memory->version != Memory().version) return error_invalid_argument;
  *memory = static_cast<Part*>(device)->memory;
  return static_cast<Part*>(device)->results["memory"];
}

Result nvmlDeviceGetComputeRunningProcesses_v2(Handle device, unsigned* count, ProcessInfo* to) {
  return list(*static_cast<Part*>(device), "compute", count, to);
}

Result nvmlDeviceGetGraphicsRunningProcesses_v2(Handle device, unsigned* count, ProcessInfo* to) {
  return list(*static_cast<Part*>(device), "graphics", count, to);
}
}
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
