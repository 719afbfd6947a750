#pragma once

namespace beadloop {

/// Makes SIGINT, SIGTERM and SIGHUP a request to stop, so that outputs can be left in order. They also set
/// the deadline.
void catch_interrupts();
[[nodiscard]] bool interrupted();

/// Ends the program with status 1 if a hung device keeps it from ending by itself.
void set_exit_deadline();
/// For work that is worth waiting for, each time that it gets on.
void postpone_exit_deadline();

}  // namespace beadloop
