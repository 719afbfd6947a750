#include "stopping.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <string_view>
#include <tuple>

namespace beadloop {
namespace {

constexpr unsigned kExitPatienceS = 20;

std::atomic<bool> stop_requested = false;
std::atomic<bool> has_deadline = false;

void give_up(int /*signal*/) {
  constexpr std::string_view kCause =
      "beadloop: gave up waiting for a disk, a camera or a GPU that does not answer\n";
  // The console may be what hangs, and the next alarm is not caught.
  alarm(1);
  std::ignore = write(STDERR_FILENO, kCause.data(), kCause.size());
  _exit(1);
}

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = give_up;
  action.sa_flags = SA_RESETHAND | SA_NODEFER;
  sigaction(SIGALRM, &action, nullptr);
  action.sa_handler = [](int) {
    stop_requested = true;
    set_exit_deadline();
  };
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
  // A file that may not grow is then an error like a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
  // Under nohup a hang-up is ignored, and must stay so.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
}

bool interrupted() {
  return stop_requested;
}

void set_exit_deadline() {
  if (!has_deadline.exchange(true)) alarm(kExitPatienceS);
}

void postpone_exit_deadline() {
  if (has_deadline) alarm(kExitPatienceS);
}

}  // namespace beadloop
