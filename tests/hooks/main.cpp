// The tests are programs that call the stand-in for CUDA's driver, with the hook library preloaded.
// Each needs a process of its own, which ctest gives it. With --all, plain allocation is served
// too.
#include "hooks/program.hpp"

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  for (const char* name : {"SNUGALLOC_CONF", "SNUGALLOC_HOOKS", "SNUGALLOC_SUMMARY", "RANK"}) {
    unsetenv(name);
  }
  if (argc > 1 && argv[1] == std::string_view("--all")) setenv("SNUGALLOC_HOOKS", "all", 1);
  const int status = RUN_ALL_TESTS();
  const std::vector<std::string> broken = snug::stand_in::take_violations();
  for (const std::string& rule : broken) std::printf("Broken rule: %s\n", rule.c_str());
  return broken.empty() ? status : 1;
}
