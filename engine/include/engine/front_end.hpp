#pragma once

#include <functional>
#include <string>

#include "core/parallel.hpp"

namespace beadloop {

/// The engine's way to its user, which a command line or a binding supplies. Any thread may call these.
struct FrontEnd {
  using SayFn = std::function<void(const std::string& sentence)>;

  SayFn tell = [](const std::string&) {};
  SayFn warn = [](const std::string&) {};
  /// For a piece of long work, such as "tracking".
  std::function<ProgressFn(const std::string& doing)> progress_of = [](const std::string&) {
    return [](double) {};
  };
  /// Whether the user wants the work to end.
  std::function<bool()> interrupted = [] { return false; };
  /// Called each time that an orderly ending gets on, so that it is not taken for one that hangs.
  std::function<void()> still_ending = [] {};
};

}  // namespace beadloop
