// `snugalloc._frames`. It is apart from `_native` because each release of Python needs its own.
#include <Python.h>

#include <array>
#include <exception>

#include "stacks.hpp"

namespace snug::python {
namespace {

PyObject* start(PyObject* /*module*/, PyObject* /*unused*/) {
  try {
    return PyBool_FromLong(start_taking_stacks() ? 1 : 0);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    return nullptr;
  }
}

PyObject* stop(PyObject* /*module*/, PyObject* /*unused*/) {
  stop_taking_stacks();
  return Py_BuildValue("");
}

std::array<PyMethodDef, 3> methods{{{"start_taking_stacks", start, METH_NOARGS, nullptr},
                                    {"stop_taking_stacks", stop, METH_NOARGS, nullptr},
                                    {}}};
PyModuleDef definition{PyModuleDef_HEAD_INIT, "_frames", nullptr, 0, methods.data()};

}  // namespace
}  // namespace snug::python

PyMODINIT_FUNC PyInit__frames() {  // NOLINT(*-identifier*): the name is Python's.
  return PyModuleDef_Init(&snug::python::definition);
}
