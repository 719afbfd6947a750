#include "engine/filtering.hpp"

#include <algorithm>

#include "engine/output.hpp"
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

void write_map(const Output& file, const PixelMap& map) {
  MapMovie movie(map);
  file.write_movie(movie);
}

}  // namespace

void filter_file(const FilterJob& job, const FrontEnd& user) {
  Output out(job.out, FileKind::filtered_movie, job.filters.with_files(job.in.with_files({})));
  const FilterChain chain = job.filters.load(user);
  const auto movie = job.in.open(user);
  FilteredMovie filtered(*movie, chain, job.backend.options());
  out.write_movie(filtered, user.progress_of("filtering"));
  out.commit();
  user.tell(fmt::format("wrote {} {} frame{}, filtered on {}", filtered.frames(),
                        filtered.format().describe(), filtered.frames() == 1 ? "" : "s",
                        filtered.description()));
}

void measure_flat_field(const FlatfieldJob& job, const FrontEnd& user) {
  // The mean of fewer frames adds over 5% to the variance of every corrected one.
  constexpr int kEnoughFrames = 20;
  const Path dark_path = job.out + "-dark.tif";
  const Path gain_path = job.out + "-gain.tif";
  const std::vector<Path> inputs = job.dark.with_files(job.flat.with_files({}));
  Output dark_file(dark_path, FileKind::pixel_map, inputs);
  Output gain_file(gain_path, FileKind::pixel_map, inputs);
  const auto darks = job.dark.open(user);
  const auto flats = job.flat.open(user);
  const PixelMap dark = mean_frame(*darks, job.dark.path, user.progress_of("averaging the dark frames"));
  const PixelMap flat = mean_frame(*flats, job.flat.path, user.progress_of("averaging the flat frames"));
  const PixelMap gains =
      about_file(job.flat.path, [&] { return gains_of(dark, flat, flats->format().full_scale); });
  write_map(dark_file, dark);
  write_map(gain_file, gains);
  dark_file.commit();
  gain_file.commit();
  if (flats->frames() < kEnoughFrames) {
    user.warn(fmt::format("{} has only {} frames, so the gains hold its noise; take {} or more",
                          job.flat.path, flats->frames(), kEnoughFrames));
  }
  user.tell(fmt::format("masked {} dead, hot or saturated pixels; use --filter dark:{} --filter gain:{}",
                        std::ranges::count(gains.values, 0.0F), dark_path.string(), gain_path.string()));
}

}  // namespace beadloop
