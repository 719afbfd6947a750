#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "feed.hpp"
#include "rt/loop.hpp"

namespace beadloop {

/// A live run, assembled: camera, back end, consumers, and the loop on a thread of its own.
class Session {
 public:
  /// The feed must outlive it.
  Session(const Config& config, Feed& feed, const Calibration& calibration);

  /// Runs until the time is over or the program is interrupted. Meanwhile, and once at the end, the calling
  /// thread calls `watch` often enough to drain the tap.
  void run(std::optional<double> seconds, const std::function<void()>& watch);

  [[nodiscard]] const Backend& backend() const { return *backend_; }
  [[nodiscard]] const LoopStatistics& statistics() const { return loop_.statistics(); }
  [[nodiscard]] Tap& tap() { return tap_; }

 private:
  double spinning_fps_;
  Feed* feed_;
  Publisher publisher_;
  std::unique_ptr<Backend> backend_;
  Tap tap_;
  Loop loop_;
};

}  // namespace beadloop
