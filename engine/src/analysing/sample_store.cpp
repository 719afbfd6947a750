#include "sample_store.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <boost/algorithm/string/predicate.hpp>
#include <boost/container_hash/hash.hpp>

namespace beadloop::analysing {
namespace {

// Ten thousand beads then keep under 100 MB in memory.
constexpr std::size_t kBlockSamples = 128;
constexpr ssize_t kBlockBytes = kBlockSamples * sizeof(Sample);
// A plot is about as many px wide.
constexpr std::size_t kMaxBins = 1024;

File temporary_file() {
  std::string name = std::filesystem::temp_directory_path() / "beadloop-XXXXXX";
  const int descriptor = mkstemp(name.data());
  File file(descriptor < 0 ? nullptr : fdopen(descriptor, "w+"));
  if (!file) throw std::system_error(errno, std::generic_category(), name);
  unlink(name.c_str());
  return file;
}

[[noreturn]] void fail() {
  throw std::system_error(errno, std::generic_category(),
                          fmt::format("the temporary file in {}, which TMPDIR can move",
                                      std::filesystem::temp_directory_path().string()));
}

/// Finds, among a trace's channels, those that split it.
struct Splitters {
  Splitters(const TraceReader& trace, const std::array<std::string, kWatchedChannels>& names) {
    const std::vector<std::string>& all = trace.outline.channels;
    for (std::size_t i = 0; i < names.size(); ++i) {
      watched[i] =
          std::ranges::find_if(all, [&](const std::string& name) { return boost::iequals(name, names[i]); }) -
          all.begin();
      if (watched[i] == all.size() && !names[i].empty())
        throw InputError("{}: has no channel or column '{}'; it has {}", trace.name, names[i],
                         all.empty() ? "none" : fmt::to_string(fmt::join(all, ", ")));
    }
    for (std::size_t i = 0; i < all.size(); ++i) {
      if (std::ranges::count(all, all[i] + "_measured") == 0 || std::ranges::count(watched, i) > 0) continue;
      (all[i].ends_with("_um") ? stages : axes).push_back(i);
    }
  }

  /// What all the beads of a frame have in common.
  [[nodiscard]] std::size_t state_of(const TraceFrame& frame) const {
    std::size_t references = 0;
    for (const TraceRow& row : frame.rows) {
      if (row.reference) boost::hash_combine(references, row.bead);
    }
    std::size_t state = references;
    const auto add = [&](double value) { boost::hash_combine(state, std::isnan(value) ? INFINITY : value); };
    add(frame.exposure_s);
    for (const std::size_t i : axes) add(frame.channels[i]);
    // References move with a stage, which a focus lock never lets rest.
    for (const std::size_t i : stages) add(references == 0 ? frame.channels[i] : 0);
    return state;
  }

  /// Each is beyond the channels if it is not watched.
  std::array<std::size_t, kWatchedChannels> watched{};
  /// The other axes. Those in micrometres move the sample or the focus.
  std::vector<std::size_t> axes;
  std::vector<std::size_t> stages;
};

}  // namespace

void Envelope::add(double time_s, double value) {
  const auto joined = [](const Bin& a, const Bin& b) {
    return Bin{a.time_s, std::fmin(a.lowest, b.lowest), std::fmax(a.highest, b.highest), a.sum + b.sum,
               a.known + b.known};
  };
  if (count_ == kMaxBins * width_) {
    for (std::size_t i = 0; i < kMaxBins / 2; ++i) bins[i] = joined(bins[2 * i], bins[2 * i + 1]);
    bins.resize(kMaxBins / 2);
    width_ *= 2;
  }
  if (count_++ % width_ == 0) bins.push_back({time_s});
  if (!std::isnan(value)) bins.back() = joined(bins.back(), {time_s, value, value, value, 1});
}

SampleStore::SampleStore(TraceReader& trace, const std::array<std::string, kWatchedChannels>& watched,
                         int axis, const ProgressFn& progress)
    : channels(trace.outline.channels.size()), file_(temporary_file()) {
  const Splitters splitters(trace, watched);
  trace.for_each_frame(progress, [&](const TraceFrame& frame) {
    if (frame.rows.empty()) return;
    if (std::isnan(frame.time_s))
      throw InputError("{}: frame {} has no time_s; give --fps", trace.name, frame.report.frame);
    if (beads.empty()) reports[0] = frame.report;
    reports[1] = frame.report;
    for (std::size_t i = 0; i < channels.size(); ++i) channels[i].add(frame.time_s, frame.channels[i]);
    const std::size_t shared = splitters.state_of(frame);
    for (std::size_t i = 0; i < frame.rows.size(); ++i) {
      const TraceRow& row = frame.rows[i];
      if (row.at.valid() && std::isnan(row.at.um[0]) && !std::isnan(row.raw.x_px))
        throw InputError("{}: has only pixels; give --pixel-um", trace.name);
      std::size_t state = shared;
      boost::hash_combine(state, row.zero_um);
      boost::hash_combine(state, row.calibration);
      Sample sample{.frame = static_cast<std::int64_t>(frame.report.frame),
                    .time_s = frame.time_s,
                    .sigma_um = row.at.sigma_um[axis],
                    .angle_rad = static_cast<float>(row.raw.angle_rad),
                    .sigma_angle_rad = row.raw.sigma_angle_rad,
                    .exposure_s = static_cast<float>(frame.exposure_s),
                    .state = static_cast<std::uint32_t>(state % INT32_MAX),
                    .is_reference = row.reference ? 1U : 0U};
      for (std::size_t k = 0; k < kWatchedChannels; ++k)
        sample.watched[k] = splitters.watched[k] < channels.size()
                                ? frame.channels_of(i, channels.size())[splitters.watched[k]]
                                : kUnknown;
      Bead& bead = beads[row.bead];
      for (int k = 0; k < 3; ++k) {
        if (std::isnan(bead.origin_um[k])) bead.origin_um[k] = row.at.um[k];
        sample.um[k] = static_cast<float>(row.at.um[k] - bead.origin_um[k]);
      }
      add(bead, sample);
    }
  });
  if (beads.empty()) throw InputError("{}: has no positions", trace.name);
  for (auto& [id, bead] : beads) {
    if (!bead.is_sorted) sort(id, bead, trace.name);
    // A series has a place for every frame, so this bounds the work.
    constexpr std::int64_t kMaxFramesPerRow = 1000;
    if (bead.last_frame - at(bead, 0).frame > kMaxFramesPerRow * static_cast<std::int64_t>(bead.size))
      throw InputError("{}: lacks nearly all frames between the first and the last of bead {}", trace.name,
                       id);
  }
}

void SampleStore::add(Bead& bead, const Sample& sample) {
  bead.is_sorted = std::exchange(bead.last_frame, sample.frame) < sample.frame && bead.is_sorted;
  ++bead.size;
  bead.valid += sample.is_valid() ? 1 : 0;
  bead.rest.push_back(sample);
  if (bead.rest.size() < kBlockSamples) return;
  if (pwrite(fileno(file_.get()), bead.rest.data(), kBlockBytes, file_bytes_) != kBlockBytes) fail();
  bead.blocks.push_back(std::exchange(file_bytes_, file_bytes_ + kBlockBytes));
  bead.rest.clear();
}

void SampleStore::sort(std::uint32_t id, Bead& bead, const std::string& name) {
  std::vector<Sample> all;
  for_each(bead, 0, bead.size,
           [&](std::span<const Sample> samples) { all.insert(all.end(), samples.begin(), samples.end()); });
  std::ranges::sort(all, {}, &Sample::frame);
  if (const auto twice = std::ranges::adjacent_find(all, {}, &Sample::frame); twice != all.end())
    throw InputError("{}: has frame {} of bead {} twice", name, twice->frame, id);
  bead = {bead.origin_um};
  for (const Sample& sample : all) add(bead, sample);
}

void SampleStore::for_each(const Bead& bead, std::size_t first, std::size_t end,
                           const std::function<void(std::span<const Sample>)>& use) const {
  std::array<Sample, kBlockSamples>
      buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init): it is read into.
  while (first < end) {
    const std::size_t block = first / kBlockSamples;
    const bool is_in_file = block < bead.blocks.size();
    if (is_in_file &&
        pread(fileno(file_.get()), buffer.data(), kBlockBytes, bead.blocks[block]) != kBlockBytes)
      fail();
    const std::size_t count = std::min((block + 1) * kBlockSamples, end) - first;
    use({(is_in_file ? buffer.data() : bead.rest.data()) + first % kBlockSamples, count});
    first += count;
  }
}

Sample SampleStore::at(const Bead& bead, std::size_t index) const {
  Sample sample{};
  for_each(bead, index, index + 1, [&](std::span<const Sample> one) { sample = one[0]; });
  return sample;
}

}  // namespace beadloop::analysing
