// NumPy's arrays, through the buffer protocol alone, so that one build serves every version of NumPy.
#pragma once

#include <cxxabi.h>
#include <pybind11/pybind11.h>

#include <chrono>

#include "given.hpp"

namespace beadloop::binding {

namespace py = pybind11;
using Shape = std::vector<std::int64_t>;

/// Makes an array that a dictionary keeps under this name, and returns its memory. It takes the GIL.
template <class T>
T* new_array(py::handle arrays, const std::string& name, const Shape& shape) {
  const py::gil_scoped_acquire gil;
  py::list lengths;
  for (const std::int64_t length : shape) lengths.append(length);
  const py::buffer array =
      py::module_::import("numpy").attr("empty")(lengths, py::format_descriptor<T>::format());
  arrays[py::str(name)] = array;
  return static_cast<T*>(array.request(true).ptr);
}

/// The numbers of an array of doubles in C's order.
inline std::span<const double> doubles_of(const py::buffer& array) {
  const py::buffer_info info = array.request();
  return {static_cast<const double*>(info.ptr), static_cast<std::size_t>(info.size)};
}

inline std::vector<Point> points_of(const py::buffer& xy) {
  const std::span<const double> numbers = doubles_of(xy);
  return points_of(numbers.data(), std::ssize(numbers) / 2);
}

/// An array of frames, rows and columns, whose rows are packed. It must outlive the result.
inline Frames frames_of(const py::buffer& movie, int bits) {
  const py::buffer_info info = movie.request();
  check_image_size(info.shape.at(2), info.shape[1]);
  if (info.shape[0] > INT32_MAX) throw InputError("there may be at most {} frames at once", INT32_MAX);
  const auto length = [&](int axis) { return static_cast<std::int32_t>(info.shape[axis]); };
  const beadloop_layout layout{length(2), length(1), bits, length(0), info.strides[1], info.strides[0]};
  return {info.ptr, &layout};
}

/// Python ends a daemon thread that asks for the GIL at exit. In a destructor that would abort the program.
void without_gil(const auto& work) {
  PyThreadState* state = PyEval_SaveThread();
  std::exception_ptr failure;
  try {
    work();
  } catch (const abi::__forced_unwind&) {
    throw;
  } catch (...) {
    failure = std::current_exception();
  }
  PyEval_RestoreThread(state);
  if (failure) std::rethrow_exception(failure);
}

/// For work without the GIL, which Ctrl-C then ends.
inline ProgressFn until_interrupted() {
  // Getting the GIL may take several milliseconds.
  constexpr std::chrono::milliseconds kInterval{100};
  return [=, next = std::chrono::steady_clock::now() + kInterval](double) mutable {
    if (std::chrono::steady_clock::now() < next) return;
    const py::gil_scoped_acquire gil;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
    next = std::chrono::steady_clock::now() + kInterval;
  };
}

}  // namespace beadloop::binding
