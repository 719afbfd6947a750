// A movie that waits to be told of each frame, so that nothing depends on timing.
#include <cmath>
#include <thread>

#include "drivers/cameras.hpp"

namespace beadloop {
namespace {

class Lockstep final : public Camera {
 public:
  Lockstep(std::unique_ptr<Movie> movie, double fps, const std::atomic<std::int64_t>& allowed, Clock& clock)
      : movie_(std::move(movie)), pool_(movie_->format(), 1), fps_(fps), allowed_(&allowed), clock_(&clock) {}

  [[nodiscard]] std::string description() const override { return "the instrument, in lockstep"; }
  [[nodiscard]] const FramePool& pool() const override { return pool_; }
  void start() override {}

  std::optional<Frame> newest(std::int64_t deadline_ns) override {
    while (next_ >= *allowed_) {
      if (clock_->now_ns() >= deadline_ns) return std::nullopt;
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    const std::int64_t number = next_++;
    movie_->read(number, pool_[0]);
    return Frame{pool_[0], static_cast<std::uint64_t>(number),
                 std::llround(static_cast<double>(next_) * kNsPerSecond / fps_), clock_->now_ns()};
  }

  [[nodiscard]] bool waits() const override { return true; }

 private:
  std::unique_ptr<Movie> movie_;
  FramePool pool_;
  double fps_;
  const std::atomic<std::int64_t>* allowed_;
  Clock* clock_;
  std::int64_t next_ = 0;
};

}  // namespace

std::unique_ptr<Camera> open_lockstep(std::unique_ptr<Movie> movie, double fps,
                                      const std::atomic<std::int64_t>& allowed, Clock& clock) {
  return std::make_unique<Lockstep>(std::move(movie), fps, allowed, clock);
}

}  // namespace beadloop
