/* Reads the calling thread's Python frames without the GIL. Only a thread itself changes its
 * frames, and they keep their code alive, so nothing moves while it is in a native call. */
#ifndef SNUGALLOC_FRAMES_H
#define SNUGALLOC_FRAMES_H

/* NOLINTBEGIN(modernize-*): this is C, as the interpreter's own headers are. */
#include <Python.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct PythonFrame {
  PyCodeObject* code;
  PyObject* lines;  /* The code's table of them, as bytes. */
  uint32_t version; /* No other code has the same, unless it is zero. */
  int offset;       /* Of the instruction, as for PyCode_Addr2Line. */
} PythonFrame;

/* False for a build of Python whose frames are unknown, or cannot be read in this way. */
int snug_can_read_frames(void);

/* Fills in the innermost ones, innermost first, and returns how many. */
size_t snug_read_frames(PythonFrame* frames, size_t most);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
