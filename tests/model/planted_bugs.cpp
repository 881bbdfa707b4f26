// Switches on the planted bug that SNUG_BUG names.
#include <cstdlib>
#include <cstring>

#include "base/check.hpp"

bool snug::planted(const char* bug) {
  static const char* const chosen = std::getenv("SNUG_BUG");
  return chosen != nullptr && std::strcmp(bug, chosen) == 0;
}
