#pragma once

#include <fmt/core.h>

#include <chrono>
#include <string>

#include "core/parallel.hpp"

namespace beadloop {

/// A line on standard error.
template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  std::fputs((fmt::format(format, std::forward<Args>(args)...) + '\n').c_str(), stderr);
}

/// Makes SIGINT, SIGTERM and SIGHUP a request to stop, so that outputs can be left in order.
void catch_interrupts();
[[nodiscard]] bool interrupted();

/// Shows the progress of work that takes more than a moment, and abandons it by throwing when interrupted.
ProgressFn progress_of(std::string doing);

}  // namespace beadloop
