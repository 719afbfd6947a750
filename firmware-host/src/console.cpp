#include "console.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <memory>
#include <stdexcept>

namespace beadloop {
namespace {

std::atomic<bool> stop_requested = false;

/// On a terminal one line is rewritten and finally erased. A log gets a new line now and then.
class ProgressLine {
 public:
  explicit ProgressLine(std::string doing) : doing_(std::move(doing)) {}
  ~ProgressLine() {
    if (shown_ && terminal_) std::fputs("\r\033[K", stderr);
  }
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  void update(double fraction) {
    if (interrupted()) throw std::runtime_error("interrupted while " + doing_);
    const auto now = std::chrono::steady_clock::now();
    if (now < next_) return;
    next_ = now + std::chrono::milliseconds(terminal_ ? 200 : 5000);
    shown_ = true;
    std::fprintf(stderr, terminal_ ? "\r%s: %.0f%%" : "%s: %.0f%%\n", doing_.c_str(), 100 * fraction);
  }

 private:
  std::string doing_;
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  std::chrono::steady_clock::time_point next_ = std::chrono::steady_clock::now() + std::chrono::seconds(1);
};

}  // namespace

void catch_interrupts() {
  struct sigaction action = {};
  action.sa_handler = [](int) { stop_requested = true; };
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

ProgressFn progress_of(std::string doing) {
  return
      [line = std::make_shared<ProgressLine>(std::move(doing))](double fraction) { line->update(fraction); };
}

}  // namespace beadloop
