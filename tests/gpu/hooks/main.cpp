// Runs the case that its argument names. Without one, it lists the cases.
#include "gpu/hooks/support.hpp"

int main(int argc, char** argv) try {
  using namespace snug::gpu;
  const std::string wanted = argc > 1 ? argv[1] : "";
  if (wanted == "--open") {
    open_ipc_handles({argv + 2, argv + argc});
    return 0;
  }
  run_or_list(wanted, {capture_cases, card_cases, error_cases, order_cases, pointer_cases,
                       pool_cases, process_cases});
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
