// Runs the case that its argument names, and prints its figures as `key=value` lines. It fails with
// the first claim that is not true. Without an argument, it lists the cases.
#include "gpu/spilling/support.hpp"

int main(int argc, char** argv) try {
  using namespace snug::gpu;
  const std::string wanted = argc > 1 ? argv[1] : "";
  run_or_list(wanted, {stress_cases, limit_cases, cases_without_hooks});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
