// Takes one measure of one allocator on the GPU, and prints it as JSON. compare_replay.py runs it
// for each in a fresh process.
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "measures.hpp"
#include "trace/read.hpp"

namespace snug::bench {
namespace {

nlohmann::json measure(const std::vector<std::string_view>& arguments) {
  if (arguments.size() == 2 && arguments[1] == "threads") return measure_threads(arguments[0]);
  if (arguments.size() == 3 && (arguments[1] == "replay" || arguments[1] == "fit")) {
    const Trace trace = read_trace(std::string(arguments[2]));
    return (arguments[1] == "fit" ? measure_fit : measure_replay)(arguments[0], trace);
  }
  fail(Cause::invalid_argument, "usage: snug_bench_peers ALLOCATOR replay TRACE|fit TRACE|threads");
}

}  // namespace
}  // namespace snug::bench

int main(int argc, char** argv) {
  try {
    fmt::print("{}\n", snug::bench::measure({argv + 1, argv + argc}).dump());
    return 0;
  } catch (const std::exception& error) {
    snug::report(error);
    return 1;
  }
}
