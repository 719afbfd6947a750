// filter and flatfield.
#include <algorithm>

#include "commands.hpp"
#include "console.hpp"
#include "drivers/tiff_writer.hpp"
#include "kernels/filterer.hpp"
#include "kernels/flat_field.hpp"

namespace beadloop {
namespace {

class MapMovie final : public Movie {
 public:
  explicit MapMovie(const PixelMap& map) : map_(&map) {}
  [[nodiscard]] ImageFormat format() const override { return view_of(*map_).format; }
  [[nodiscard]] std::int64_t frames() const override { return 1; }
  void read(std::int64_t /*index*/, const MutableImageView& into) override {
    copy_pixels(view_of(*map_), into);
  }

 private:
  const PixelMap* map_;
};

void write_map(const AtomicFile& file, const PixelMap& map) {
  MapMovie movie(map);
  write_tiff(file.temporary_path(), movie);
}

}  // namespace

void filter_command(const FilterOptions& options) {
  refuse_to_overwrite(options.out, options.filters.with_files(options.in.with_files({})));
  const FilterChain chain = options.filters.load();
  const auto movie = options.in.open();
  FilteredMovie filtered(
      *movie, chain,
      {.kind = parse_backend(options.backend), .threads = options.threads, .device = options.device});
  AtomicFile out(options.out);
  write_tiff(out.temporary_path(), filtered, progress_of("filtering"));
  out.commit();
  say("wrote {} {} frame{}, filtered on {}", filtered.frames(), filtered.format().describe(),
      filtered.frames() == 1 ? "" : "s", filtered.description());
}

void flatfield_command(const FlatfieldOptions& options) {
  // The mean of fewer frames adds over 5% to the variance of every corrected one.
  constexpr int kEnoughFrames = 20;
  const Path dark_path = options.out + "-dark.tif";
  const Path gain_path = options.out + "-gain.tif";
  for (const Path& out : {dark_path, gain_path})
    refuse_to_overwrite(out, options.dark.with_files(options.flat.with_files({})));
  const auto darks = options.dark.open();
  const auto flats = options.flat.open();
  AtomicFile dark_file(dark_path);
  AtomicFile gain_file(gain_path);
  const PixelMap dark = mean_frame(*darks, options.dark.path, progress_of("averaging the dark frames"));
  const PixelMap flat = mean_frame(*flats, options.flat.path, progress_of("averaging the flat frames"));
  const PixelMap gains =
      about_file(options.flat.path, [&] { return gains_of(dark, flat, flats->format().full_scale); });
  write_map(dark_file, dark);
  write_map(gain_file, gains);
  dark_file.commit();
  gain_file.commit();
  if (flats->frames() < kEnoughFrames) {
    say("warning: {} has only {} frames, so the gains hold its noise; take {} or more", options.flat.path,
        flats->frames(), kEnoughFrames);
  }
  say("masked {} dead, hot or saturated pixels; use --filter dark:{} --filter gain:{}",
      std::ranges::count(gains.values, 0.0F), dark_path.string(), gain_path.string());
}

}  // namespace beadloop
