// Python's call stacks, as the library's source of them.
#pragma once

namespace snug::python {

// Once. False if this Python's frames cannot be read.
bool start_taking_stacks();
// Before the interpreter ends, when it frees the frames of threads that are still running.
void stop_taking_stacks();

}  // namespace snug::python
