#include "engine/live/recorder.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <deque>
#include <utility>

#include "core/guarded.hpp"

namespace beadloop {
namespace {

constexpr std::size_t kWriteBytes = std::size_t{1} << 20;
constexpr std::size_t kMostWaitingValues = 100'000;
// What a kill and a power cut may cost.
constexpr std::chrono::milliseconds kWriteInterval{20};
constexpr std::chrono::milliseconds kSyncInterval{500};
// Without frames, a channel's value goes out once no frame from before it can still be on its way.
constexpr std::chrono::milliseconds kLatestFrame{500};
// After damage, the channels are unknown for no longer than this.
constexpr std::chrono::milliseconds kRepeatInterval{500};

}  // namespace

/// All that the recorder's threads use, so that it can outlive the recorder.
class Recorder::Writer {
 public:
  struct Announcement {
    RunSetup setup;
    std::string context;
  };
  struct ChannelValue {
    std::string name;
    ChannelSample sample;
    std::chrono::steady_clock::time_point arrived = std::chrono::steady_clock::now();
  };
  struct Shared {
    /// Each waits for the frame that it precedes: that of its generation, or the first after its time.
    std::deque<Announcement> setups;
    std::deque<ChannelValue> values;
    std::deque<Note> notes;
    Status status;
    bool deleted = false;
    FrontEnd user;
  };

  Writer(Path own_path, File file, std::size_t tap_bytes, const FrontEnd& user)
      : path(std::move(own_path)), tap(tap_bytes), file_(std::move(file)) {
    shared.with([&](Shared& s) { s.user = user; });
    write_out();
  }

  void report(const std::string& trouble) {
    shared.with([&](Shared& s) {
      if (!s.deleted && std::exchange(s.status.trouble, trouble) != trouble)
        s.user.warn(fmt::format("{}: {}", path.string(), trouble));
    });
  }

  void keep_writing(const std::stop_token& stop) try {
    auto repeated = std::chrono::steady_clock::now();
    while (rest(stop, kWriteInterval)) {
      const auto now = std::chrono::steady_clock::now();
      if (!write_waiting_frames()) continue;
      release(&Shared::values, [&](const ChannelValue& value) { return now - value.arrived > kLatestFrame; });
      release(&Shared::notes, [](const Note&) { return true; });
      if (now - repeated < kRepeatInterval) continue;
      encoder_.repeat();
      repeated = now;
    }
    if (write_waiting_frames()) {
      release(&Shared::setups, [](const Announcement&) { return true; });
      release(&Shared::values, [](const ChannelValue&) { return true; });
      release(&Shared::notes, [](const Note&) { return true; });
      encoder_.end(tap.missed());
      write_out();
    }
    count_the_unwritten();
  } catch (const std::exception& error) {
    report(error.what());
    shared.with([](Shared& s) { s.status.failed = true; });
  }

  void keep_syncing(const std::stop_token& stop) {
    for (bool more = true; more;) {
      more = rest(stop, kSyncInterval);
      if (fdatasync(fileno(file_.get())) != 0 && errno != EINVAL) report(std::strerror(errno));
      struct stat file = {};
      if (fstat(fileno(file_.get()), &file) != 0 || file.st_nlink > 0) continue;
      report("the file has been deleted, so nothing is kept; stop this recording and start another");
      shared.with([](Shared& s) { s.deleted = true; });
    }
  }

  const Path path;
  Tap tap;
  Guarded<Shared> shared;

 private:
  void encode(const Announcement& next) { encoder_.add_setup(next.setup, next.context); }
  void encode(const ChannelValue& next) { encoder_.add_channel(next.name, next.sample); }
  void encode(const Note& next) { encoder_.add_note(next); }

  /// Encodes those at the front of a queue that are due. That may take long, so it holds no lock meanwhile.
  template <class Item>
  void release(std::deque<Item> Shared::* queue, const auto& is_due) {
    std::vector<Item> due;
    shared.with([&](Shared& s) {
      for (auto& items = s.*queue; !items.empty() && is_due(items[0]); items.pop_front())
        due.push_back(std::move(items[0]));
    });
    for (const Item& item : due) encode(item);
  }

  /// False if the disk has not taken it all. What a full one refuses is kept, so that the file goes on
  /// without a break once there is room.
  bool write_out() {
    std::string& bytes = encoder_.bytes;
    while (!bytes.empty()) {
      const ssize_t written = write(fileno(file_.get()), bytes.data(), bytes.size());
      if (written < 0) {
        report(std::strerror(errno));
        return false;
      }
      bytes.erase(0, written);
      written_ += written;
      shared.with([&](Shared& s) {
        s.status.bytes = written_;
        for (; !frame_ends_.empty() && frame_ends_[0] <= written_; frame_ends_.pop_front()) ++s.status.frames;
      });
    }
    return true;
  }

  bool write_waiting_frames() {
    bool taken = write_out();
    if (!taken) return false;
    tap.drain([&](const Message& frame) {
      release(&Shared::setups,
              [&](const Announcement& next) { return next.setup.generation <= frame.report.generation; });
      release(&Shared::values,
              [&](const ChannelValue& next) { return next.sample.time_ns <= frame.report.complete_ns; });
      encoder_.add_frame(frame);
      if (!frame.late) frame_ends_.push_back(written_ + encoder_.bytes.size());
      return taken = encoder_.bytes.size() < kWriteBytes || write_out();
    });
    return taken && write_out();
  }

  void count_the_unwritten() {
    std::uint64_t frames = frame_ends_.size();
    tap.drain([&](const Message& frame) {
      if (!frame.late) ++frames;
      return true;
    });
    shared.with([&](Shared& s) { s.status.missed += frames; });
  }

  File file_;
  // These are the writing thread's own.
  RecordingEncoder encoder_;
  std::uint64_t written_ = 0;
  /// Where in the file each frame will end that is encoded and not yet written.
  std::deque<std::uint64_t> frame_ends_;
};

Recorder::Recorder(Path path, File file, bool pixels, std::size_t tap_bytes, const FrontEnd& user)
    : pixels_(pixels),
      writer_(std::make_shared<Writer>(std::move(path), std::move(file), tap_bytes, user)),
      writing_(std::bind_front(&Writer::keep_writing, writer_)),
      syncing_(std::bind_front(&Writer::keep_syncing, writer_)) {}

const Path& Recorder::path() const {
  return writer_->path;
}

Tap& Recorder::tap() {
  return writer_->tap;
}

void Recorder::announce(const RunSetup& setup, std::string context) {
  writer_->shared.with([&](Writer::Shared& s) { s.setups.push_back({setup, std::move(context)}); });
}

void Recorder::add_channel(const std::string& name, const ChannelSample& sample) {
  const bool has_room = writer_->shared.with([&](Writer::Shared& s) {
    if (s.values.size() == kMostWaitingValues) return false;
    s.values.push_back({name, sample});
    return true;
  });
  if (!has_room)
    writer_->report("values of channels come faster than the disk takes them, and some are lost");
}

void Recorder::add_note(const Note& note) {
  writer_->shared.with([&](Writer::Shared& s) { s.notes.push_back(note); });
}

Recorder::Status Recorder::status() const {
  return writer_->shared.with([&](const Writer::Shared& s) {
    Status status = s.status;
    status.missed += writer_->tap.missed();
    if (s.deleted) status.missed += std::exchange(status.frames, 0);
    if (status.missed > 0 && status.trouble.empty()) status.trouble = "the disk is too slow";
    status.failed = status.failed || s.deleted || status.missed > 0;
    return status;
  });
}

void Recorder::finish() {
  std::call_once(finished_, [&] {
    const auto gets_on = [this, bytes = status().bytes]() mutable {
      return writer_->shared.with([&](const Writer::Shared& s) {
        s.user.still_ending();
        return std::exchange(bytes, s.status.bytes) != s.status.bytes;
      });
    };
    if (writing_.end(gets_on) && syncing_.end()) return;
    syncing_.abandon();
    writer_->report("gave up waiting for the disk, so the last frames may not be on it");
    writer_->shared.with([](Writer::Shared& s) {
      s.status.failed = true;
      s.user = {};
    });
  });
}

}  // namespace beadloop
