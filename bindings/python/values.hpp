// Python's texts and settings.
#pragma once

#include "python/arrays.hpp"

namespace beadloop::binding {

/// A file's name or a message need not be UTF-8.
inline py::str python_text(std::string_view text) {
  return py::bytes(text.data(), text.size()).attr("decode")("utf-8", "replace");
}

inline std::string without_nul(const std::string& text) {
  if (text.find('\0') != std::string::npos)
    throw InputError("'{}' has a NUL in it", text.substr(0, text.find('\0')));
  return text;
}

inline Value value_of(py::handle given) {
  if (py::isinstance<py::bool_>(given)) return {given.cast<bool>()};
  if (py::isinstance<py::str>(given)) return {given.cast<std::string>()};
  if (!py::isinstance<py::iterable>(given)) {
    const double number = PyFloat_AsDouble(given.ptr());
    if (PyErr_Occurred() == nullptr) return {number};
    PyErr_Clear();
    return {};
  }
  std::vector<Value> items;
  for (const py::handle item : given)
    items.push_back(py::isinstance<py::iterable>(item) ? Value() : value_of(item));
  return {std::move(items)};
}

template <class Settings>
Settings settings_of(const py::dict& given) {
  Settings settings;
  for (const auto& [key, value] : given)
    assign_by_name(settings, py::cast<std::string>(key), value_of(value));
  return settings;
}

}  // namespace beadloop::binding
