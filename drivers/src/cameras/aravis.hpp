#pragma once

#include <arv.h>

#include <memory>
#include <string_view>

#include "core/error.hpp"

namespace beadloop {

struct Unreferencer {
  void operator()(void* object) const { g_object_unref(object); }
};
template <class Object>
using Referenced = std::unique_ptr<Object, Unreferencer>;

/// Calls a function whose last argument is for an error, and throws that as an InputError.
template <class Function, class... Arguments>
auto checked(std::string_view doing, Function function, Arguments... arguments) {
  GError* error = nullptr;
  const auto check = [&] {
    const std::unique_ptr<GError, decltype(&g_error_free)> owner(error, g_error_free);
    if (owner) throw InputError("{}: {}", doing, owner->message);
  };
  if constexpr (std::is_void_v<decltype(function(arguments..., &error))>) {
    function(arguments..., &error);
    check();
  } else {
    const auto result = function(arguments..., &error);
    check();
    return result;
  }
}

}  // namespace beadloop
