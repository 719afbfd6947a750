#include "engine/live/channels.hpp"

#include "formats/trace_writers.hpp"

namespace beadloop {
namespace {

constexpr std::size_t kMostChannels = 64;
// In memory. A recording keeps all.
constexpr std::size_t kMostNotes = 1000;
constexpr std::size_t kMaxNoteBytes = 4000;

}  // namespace

void check_channel_name(const std::string& name) {
  if (name.empty() || name.size() > kMaxChannelNameBytes || name[0] < 'a' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    throw InputError(
        "a channel's name is up to {} small letters, digits and underscores, and starts with a letter",
        kMaxChannelNameBytes);
  if (is_trace_column(name)) throw InputError("traces have a column {} already", name);
}

void check_note(const std::string& text) {
  if (text.empty() || text.size() > kMaxNoteBytes || text.find('\0') != std::string::npos)
    throw InputError("a note is text of 1 to {} bytes", kMaxNoteBytes);
}

void Channels::with_recorder(const auto& use) {
  // This may be the recorder's last holder, and ending one waits for the disk.
  std::shared_ptr<Recorder> recorder;
  shared_.with([&](Shared& shared) { use(shared, (recorder = shared.recorder.lock()).get()); });
}

void Channels::Shared::add(const std::string& name, const ChannelSample& sample, Recorder* to) {
  if (ChannelSample& last = latest[name]; sample.time_ns >= last.time_ns) last = sample;
  if (to != nullptr) to->add_channel(name, sample);
}

void Channels::set(const Values& values, std::optional<std::int64_t> time_ns) {
  with_recorder([&](Shared& shared, Recorder* recorder) {
    std::size_t count = shared.given.size();
    for (const auto& [name, value] : values) {
      check_channel_name(name);
      if (shared.reserved.contains(name))
        throw InputError("{} is an axis's channel, which only a move changes", name);
      if (!shared.given.contains(name) && ++count > kMostChannels)
        throw InputError("there may be at most {} channels", kMostChannels);
    }
    for (const auto& [name, value] : values) {
      shared.given.insert(name);
      shared.add(name, {time_ns.value_or(clock_->now_ns()), value}, recorder);
    }
  });
}

Channels::Values Channels::values() const {
  return shared_.with([](const Shared& shared) {
    Values values;
    for (const std::string& name : shared.given) values[name] = shared.latest.at(name).value;
    return values;
  });
}

void Channels::reserve(const std::string& name) {
  shared_.with([&](Shared& shared) { shared.reserved.insert(name); });
}

void Channels::set_for_axis(const std::string& name, double value) {
  with_recorder(
      [&](Shared& shared, Recorder* recorder) { shared.add(name, {clock_->now_ns(), value}, recorder); });
}

Channels::Values Channels::all_values() const {
  return shared_.with([](const Shared& shared) {
    Values values;
    for (const auto& [name, sample] : shared.latest) values[name] = sample.value;
    return values;
  });
}

void Channels::add_note(const std::string& text) {
  check_note(text);
  with_recorder([&](Shared& shared, Recorder* recorder) {
    shared.notes.push_back({clock_->now_ns(), text});
    if (recorder != nullptr) recorder->add_note(shared.notes.back());
    if (shared.notes.size() > kMostNotes) shared.notes.pop_front();
    if (recorder == nullptr) shared.unrecorded_notes = std::min(shared.unrecorded_notes + 1, kMostNotes);
  });
}

std::vector<Note> Channels::notes() const {
  return shared_.with(
      [](const Shared& shared) { return std::vector(shared.notes.begin(), shared.notes.end()); });
}

void Channels::record_in(const std::shared_ptr<Recorder>& recorder) {
  shared_.with([&](Shared& shared) {
    shared.recorder = recorder;
    if (!recorder) return;
    for (const auto& [name, sample] : shared.latest)
      recorder->add_channel(name, {clock_->now_ns(), sample.value});
    for (; shared.unrecorded_notes > 0; --shared.unrecorded_notes)
      recorder->add_note(shared.notes[shared.notes.size() - shared.unrecorded_notes]);
  });
}

}  // namespace beadloop
