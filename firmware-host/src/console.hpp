#pragma once

#include <fmt/format.h>

#include <string>

#include "engine/front_end.hpp"

namespace beadloop {

/// A line on standard error. Control characters, which a name may hold, are spelt out.
void say_text(std::string_view text);

template <class... Args>
void say(fmt::format_string<Args...> format, Args&&... args) {
  say_text(fmt::format(format, std::forward<Args>(args)...));
}

void warn(const std::string& text);

/// From now on, a terminal that is paused or a pipe that is full or closed costs only lines.
void never_wait_for_the_console();
/// Gives it a moment for the lines that still wait.
void flush_console();

/// Shows the progress of work that takes more than a moment, and abandons it by throwing when interrupted.
ProgressFn progress_of(std::string doing);

/// All of this, for the engine.
const FrontEnd& console();

}  // namespace beadloop
