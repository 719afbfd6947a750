#include "host/recorder.hpp"

#include <unistd.h>

#include <condition_variable>
#include <cstring>
#include <utility>

#include "console.hpp"
#include "formats/calibration_file.hpp"
#include "formats/recording.hpp"
#include "stopping.hpp"

namespace beadloop {
namespace {

constexpr std::size_t kWriteBytes = std::size_t{1} << 20;
constexpr std::size_t kMostWaitingValues = 100'000;
constexpr std::int64_t kForEver = std::numeric_limits<std::int64_t>::max();

/// False once it is told to stop.
bool rest(const std::stop_token& stop, std::chrono::milliseconds time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  return !std::condition_variable_any().wait_for(lock, stop, time, [&] { return stop.stop_requested(); });
}

}  // namespace

Recorder::Recorder(Path path, File file, bool pixels, std::size_t tap_bytes, Clock& clock)
    : path_(std::move(path)), file_(std::move(file)), pixels_(pixels), clock_(&clock), tap_(tap_bytes) {
  append_start(bytes_);
  write_out();
  writer_ = std::jthread([this](const std::stop_token& stop) { keep_writing(stop); });
  // A write outlives the program, and a sync outlives the power. It may take long, so it has its own thread.
  syncer_ = std::jthread([this](const std::stop_token& stop) {
    for (bool more = true; more;) {
      more = rest(stop, std::chrono::milliseconds(500));
      if (fdatasync(fileno(file_.get())) != 0 && errno != EINVAL) report(std::strerror(errno));
    }
  });
}

void Recorder::finish() {
  writer_ = {};
  syncer_ = {};
}

void Recorder::announce(const RunSetup& setup, const std::string& context) {
  std::string chunks;
  if (setup.calibration != calibration_)
    append_calibration(chunks, calibration_number_ + 1, encode_calibration(*setup.calibration));
  if (std::exchange(calibration_, setup.calibration) != setup.calibration) ++calibration_number_;
  append_setup(chunks, setup, calibration_number_, context);
  const std::scoped_lock lock(mutex_);
  setups_.emplace_back(setup.generation, std::move(chunks));
}

void Recorder::add_channel(const std::string& name, double value) {
  std::unique_lock lock(mutex_);
  if (channels_.size() == kMostWaitingValues) {
    lock.unlock();
    return report("values of channels come faster than the disk takes them, and some are lost");
  }
  auto& [time_ns, chunk] = channels_.emplace_back(clock_->now_ns(), "");
  append_channel(chunk, name, time_ns, value);
}

Recorder::Status Recorder::status() const {
  const std::scoped_lock lock(mutex_);
  Status status = status_;
  status.missed += tap_.missed();
  if (status.missed > 0 && status.trouble.empty()) status.trouble = "the disk is too slow";
  return status;
}

void Recorder::report(const std::string& trouble) {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(status_.trouble, trouble) != trouble) say("warning: {}: {}", path_.string(), trouble);
}

void Recorder::release(Waiting& chunks, std::int64_t up_to) {
  const std::scoped_lock lock(mutex_);
  for (; !chunks.empty() && chunks[0].first <= up_to; chunks.pop_front()) bytes_ += chunks[0].second;
}

// What a full disk refuses is kept, so that the file goes on without a break once there is room.
bool Recorder::write_out() {
  while (!bytes_.empty()) {
    const ssize_t written = write(fileno(file_.get()), bytes_.data(), bytes_.size());
    if (written < 0) {
      report(std::strerror(errno));
      return false;
    }
    postpone_exit_deadline();
    bytes_.erase(0, written);
    const std::scoped_lock lock(mutex_);
    status_.bytes += written;
    for (; !frame_ends_.empty() && frame_ends_[0] <= status_.bytes; frame_ends_.pop_front()) ++status_.frames;
  }
  return true;
}

bool Recorder::write_waiting_frames() {
  bool taken = write_out();
  if (!taken) return false;
  tap_.drain([&](const Message& frame) {
    release(setups_, frame.report.generation);
    release(channels_, frame.report.complete_ns);
    append_frame(bytes_, frame);
    if (!frame.late) frame_ends_.push_back(status_.bytes + bytes_.size());
    return taken = bytes_.size() < kWriteBytes || write_out();
  });
  return taken && write_out();
}

void Recorder::keep_writing(const std::stop_token& stop) {
  // Without frames, values go out once no frame from before them can still be on its way.
  constexpr std::int64_t kLatestFrameNs = kNsPerSecond / 2;
  while (rest(stop, std::chrono::milliseconds(20))) {
    const std::int64_t before_ns = clock_->now_ns();
    if (write_waiting_frames()) release(channels_, before_ns - kLatestFrameNs);
  }
  if (write_waiting_frames()) {
    release(setups_, kForEver);
    release(channels_, kForEver);
    append_end(bytes_, tap_.missed());
    write_out();
  }
  const std::scoped_lock lock(mutex_);
  status_.missed += frame_ends_.size();
  tap_.drain([&](const Message& frame) {
    if (!frame.late) ++status_.missed;
    return true;
  });
}

}  // namespace beadloop
