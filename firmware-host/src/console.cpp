#include "console.hpp"

#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include "stopping.hpp"

namespace beadloop {
namespace {

/// Lines on their way to a thread that may wait for the console for ever, and so is never joined.
class Backlog {
 public:
  void add(const std::string& line) {
    constexpr std::size_t kMostBytes = 1 << 20;
    const std::scoped_lock lock(mutex_);
    if (text_.size() < kMostBytes) text_ += line;
    changed_.notify_all();
  }

  void flush() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, std::chrono::seconds(2), [&] { return text_.empty(); });
  }

  [[noreturn]] void keep_writing() {
    for (std::unique_lock lock(mutex_);; changed_.notify_all()) {
      changed_.wait(lock, [&] { return !text_.empty(); });
      const std::string text = text_;
      lock.unlock();
      const ssize_t written = write(STDERR_FILENO, text.data(), text.size());
      lock.lock();
      text_.erase(0, written > 0 ? written : text.size());
    }
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string text_;
};

std::atomic<Backlog*> backlog = nullptr;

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

void say_text(std::string_view text) {
  std::string line;
  unsigned char before = 0;
  for (const unsigned char byte : text) {
    const bool is_c1 = std::exchange(before, byte) == 0xC2 && byte < 0xA0;
    if (is_c1) line.pop_back();
    const bool is_control = is_c1 || byte == 0x7F || (byte < ' ' && byte != '\n');
    line += is_control ? fmt::format("\\x{:02x}", byte) : std::string(1, static_cast<char>(byte));
  }
  line += '\n';
  if (Backlog* lines = backlog) return lines->add(line);
  std::fputs(line.c_str(), stderr);
}

void warn(const std::string& text) {
  say("warning: {}", text);
}

void never_wait_for_the_console() {
  std::signal(SIGPIPE, SIG_IGN);
  backlog = new Backlog;
  std::thread(&Backlog::keep_writing, backlog.load()).detach();
}

void flush_console() {
  if (Backlog* lines = backlog) lines->flush();
}

ProgressFn progress_of(std::string doing) {
  return
      [line = std::make_shared<ProgressLine>(std::move(doing))](double fraction) { line->update(fraction); };
}

const FrontEnd& console() {
  static const FrontEnd user{say_text, warn, progress_of, interrupted, postpone_exit_deadline};
  return user;
}

}  // namespace beadloop
