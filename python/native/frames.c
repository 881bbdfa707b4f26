/* The only file that depends on the interpreter's internals, which differ by release. */
#define Py_BUILD_CORE_MODULE
#include "frames.h"

#if PY_VERSION_HEX >= 0x03100000 || defined(Py_GIL_DISABLED)

int snug_can_read_frames(void) {
  return 0;
}

size_t snug_read_frames(PythonFrame* frames, size_t most) {
  (void)frames;
  (void)most;
  return 0;
}

#else

#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe.h>
#elif PY_VERSION_HEX >= 0x030B0000
#include <internal/pycore_frame.h>
#else
#include <frameobject.h>
#endif

int snug_can_read_frames(void) {
  return 1;
}

size_t snug_read_frames(PythonFrame* frames, size_t most) {
  PyThreadState* thread = PyGILState_GetThisThreadState();
  if (thread == NULL) return 0;
  size_t count = 0;
#if PY_VERSION_HEX < 0x030B0000
  for (PyFrameObject* frame = thread->frame; frame != NULL && count < most; frame = frame->f_back) {
    frames[count++] =
        (PythonFrame){frame->f_code, frame->f_code->co_linetable, 0, 2 * frame->f_lasti};
  }
#else
#if PY_VERSION_HEX < 0x030D0000
  _PyInterpreterFrame* frame = thread->cframe->current_frame;
#else
  _PyInterpreterFrame* frame = thread->current_frame;
#endif
  for (; frame != NULL && count < most; frame = frame->previous) {
    if (_PyFrame_IsIncomplete(frame)) continue;
#if PY_VERSION_HEX < 0x030D0000
    PyCodeObject* code = frame->f_code;
#else
    PyCodeObject* code = _PyFrame_GetCode(frame);
#endif
#if PY_VERSION_HEX < 0x030C0000
    const uint32_t version = 0;
#else
    const uint32_t version = code->co_version;
#endif
    frames[count++] =
        (PythonFrame){code, code->co_linetable, version, 2 * _PyInterpreterFrame_LASTI(frame)};
  }
#endif
  return count;
}

#endif
