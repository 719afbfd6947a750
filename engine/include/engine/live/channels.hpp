#pragma once

#include <deque>
#include <map>
#include <set>

#include "core/guarded.hpp"
#include "engine/live/recorder.hpp"

namespace beadloop {

/// Throws InputError unless a channel may be called so.
void check_channel_name(const std::string& name);

/// What goes into a recording besides the beads: named numbers, from other programs and from the axes, and
/// the user's notes. Thread-safe.
class Channels {
 public:
  using Values = std::map<std::string, double>;

  /// The clock must outlive it.
  explicit Channels(Clock& clock) : clock_(&clock) {}

  /// They hold from that time, or from now. Throws InputError, and then sets none, for a bad name or too
  /// many.
  void set(const Values& values, std::optional<std::int64_t> time_ns = {});
  /// Those that set() has had.
  [[nodiscard]] Values values() const;

  /// Keeps set() from using a name.
  void reserve(const std::string& name);
  void set_for_axis(const std::string& name, double value);
  /// Those of the axes too.
  [[nodiscard]] Values all_values() const;

  /// Throws InputError if it is empty or too long. While nothing is recorded, it waits for the next
  /// recording.
  void add_note(const std::string& text);
  /// The latest.
  [[nodiscard]] std::vector<Note> notes() const;

  /// Gives a recorder the present values, and all later ones until it is given another or null.
  void record_in(const std::shared_ptr<Recorder>& recorder);

 private:
  struct Shared {
    std::map<std::string, ChannelSample> latest;
    std::set<std::string> given;
    std::set<std::string> reserved;
    std::deque<Note> notes;
    std::size_t unrecorded_notes = 0;
    std::weak_ptr<Recorder> recorder;

    void add(const std::string& name, const ChannelSample& sample, Recorder* to);
  };

  /// Calls use(shared, recorder) under the lock. The recorder may be null.
  void with_recorder(const auto& use);

  Clock* clock_;
  Guarded<Shared> shared_;
};

/// Throws InputError unless a note may say this.
void check_note(const std::string& text);

}  // namespace beadloop
