#include "engine/live/channels.hpp"

#include "formats/exports.hpp"

namespace beadloop {
namespace {

constexpr std::size_t kMostChannels = 64;

void check_channel(const std::string& name) {
  if (name.empty() || name.size() > kMaxChannelNameBytes || name[0] < 'a' ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    throw InputError(
        "a channel's name is up to {} small letters, digits and underscores, and starts with a letter",
        kMaxChannelNameBytes);
  if (is_trace_column(name)) throw InputError("traces have a column {} already", name);
}

}  // namespace

void Channels::set(const Values& values) {
  // This may be the recorder's last holder, and ending one waits for the disk.
  std::shared_ptr<Recorder> recorder;
  shared_.with([&](Shared& shared) {
    std::size_t count = shared.values.size();
    for (const auto& [name, value] : values) {
      check_channel(name);
      if (!shared.values.contains(name) && ++count > kMostChannels)
        throw InputError("there may be at most {} channels", kMostChannels);
    }
    recorder = shared.recorder.lock();
    for (const auto& [name, value] : values) {
      shared.values[name] = value;
      if (recorder) recorder->add_channel(name, value);
    }
  });
}

Channels::Values Channels::values() const {
  return shared_.with([](const Shared& shared) { return shared.values; });
}

void Channels::record_in(const std::shared_ptr<Recorder>& recorder) {
  shared_.with([&](Shared& shared) {
    shared.recorder = recorder;
    for (const auto& [name, value] : shared.values) recorder->add_channel(name, value);
  });
}

}  // namespace beadloop
