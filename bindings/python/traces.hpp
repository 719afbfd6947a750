#pragma once

#include <pybind11/pybind11.h>

namespace beadloop::binding {

/// Adds the functions that read, write and analyse traces.
void define_traces(pybind11::module_& module);

}  // namespace beadloop::binding
