#pragma once

#include <functional>
#include <map>
#include <vector>

#include "core/files.hpp"
#include "core/movie.hpp"
#include "core/report.hpp"

namespace beadloop {

/// A focus stack that grows in a scratch file. Of most frames it keeps only the regions of the beads and of
/// their neighbours. The rest, in which a calibration only looks around, is read from an earlier frame that
/// it has whole. Not thread-safe.
class LiveStack final : public Movie {
 public:
  /// Copies the next frame, and returns the set-up with each bead's `start` where it was in that frame.
  using TakeFn = std::function<RunSetup(const MutableImageView& into)>;

  LiveStack(File file, const ImageFormat& format)
      : file_(std::move(file)), frame_(format), background_(format) {}

  /// If anything throws, no frame has been added.
  void add_plane(double z_um, int frames, const TakeFn& take);

  /// Takes the mean of the last plane's height and one that was measured after its frames.
  void average_last_height_with(double z_um);

  [[nodiscard]] std::vector<double> heights() const;
  /// Whether every frame shows this bead. One that was added later may lie outside the regions.
  [[nodiscard]] bool shows(std::uint32_t id) const;
  [[nodiscard]] std::uint64_t bytes() const {
    return entries_.empty() ? 0 : entries_.back().offset + entries_.back().bytes;
  }

  [[nodiscard]] ImageFormat format() const override { return frame_.view().format; }
  [[nodiscard]] std::int64_t frames() const override { return std::ssize(entries_); }
  void read(std::int64_t index, const MutableImageView& into) override;

 private:
  struct Entry {
    double z_um;
    std::uint64_t offset;
    std::size_t bytes;
    /// The last entry that is whole, which may be this one.
    std::size_t background;
    /// It shows the beads with numbers up to this.
    std::uint32_t last_id;
  };

  void look_for_neighbours(const RunSetup& setup);
  /// None if the whole frame takes less room.
  [[nodiscard]] std::vector<PatchBox> regions_of(const RunSetup& setup) const;
  void add_frame(double z_um, const RunSetup& setup, bool whole);
  void paste(const Entry& entry, const MutableImageView& into);

  File file_;
  Image frame_;
  std::vector<std::byte> patches_;
  std::vector<Entry> entries_;
  int planes_ = 0;
  std::size_t last_plane_frames_ = 0;
  /// From each bead to its neighbours.
  std::map<std::uint32_t, std::vector<Point>> neighbours_;
  Image background_;
  std::optional<std::size_t> background_index_;
};

}  // namespace beadloop
