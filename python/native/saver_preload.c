/* What launchers preload in place of torch_memory_saver's library, whose file name it has. It hooks
 * nothing, and only passes the two C functions on to the Python stand-in. */
#include <Python.h>
#include <stdio.h>

/* A preloaded library is also loaded into programs that are not Python. */
#pragma weak Py_IsInitialized
#pragma weak Py_DecRef
#pragma weak PyErr_WriteUnraisable
#pragma weak PyGILState_Ensure
#pragma weak PyGILState_Release
#pragma weak PyImport_ImportModule
#pragma weak PyObject_CallMethod
#pragma weak PyObject_GetAttrString

enum { success = 0, unknown_error = 999 }; /* As cudaError_t has them. */

static int call_saver(const char* method, const char* tag) {
  if (Py_IsInitialized == NULL || Py_IsInitialized() == 0) {
    fprintf(stderr, "snugalloc: tms_%s works only in a Python process\n", method);
    return unknown_error;
  }
  const PyGILState_STATE state = PyGILState_Ensure();
  PyObject* package = PyImport_ImportModule("torch_memory_saver");
  PyObject* saver = package != NULL ? PyObject_GetAttrString(package, "torch_memory_saver") : NULL;
  PyObject* result = saver != NULL ? PyObject_CallMethod(saver, method, "z", tag) : NULL;
  const int status = result != NULL ? success : unknown_error;
  if (result == NULL) PyErr_WriteUnraisable(NULL);
  Py_DecRef(result);
  Py_DecRef(saver);
  Py_DecRef(package);
  PyGILState_Release(state);
  return status;
}

/* NOLINTBEGIN(misc-use-internal-linkage): callers look these up by name. */
__attribute__((visibility("default"))) int tms_pause(const char* tag) {
  return call_saver("pause", tag);
}

__attribute__((visibility("default"))) int tms_resume(const char* tag) {
  return call_saver("resume", tag);
}
/* NOLINTEND(misc-use-internal-linkage) */
