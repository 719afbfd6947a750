#pragma once

#include <memory>
#include <string>

#include "core/filter.hpp"
#include "core/movie.hpp"
#include "kernels/backends.hpp"

namespace beadloop {

/// Runs a chain on whole frames of one format. Not thread-safe.
class Filterer {
 public:
  virtual ~Filterer() = default;

  /// What does the work, for people to read.
  [[nodiscard]] virtual std::string description() const = 0;

  /// Of the results, which are floats.
  [[nodiscard]] virtual ImageFormat format() const = 0;

  void apply(const ImageView& frame, const MutableImageView& into) {
    load(frame);
    run(1);
    fetch(into);
  }

  // The same in steps, so that a benchmark can time the work without the copies.

  /// The pixels must stay until the result is fetched.
  virtual void load(const ImageView& frame) = 0;
  virtual void run(int times) = 0;
  virtual void fetch(const MutableImageView& into) = 0;
};

/// The automatic choice is the CPU, since a file is read no faster than it filters. Throws InputError if the
/// chain does not suit the frames, or if the back end that was named is not there.
std::unique_ptr<Filterer> make_filterer(const FilterChain& chain, const ImageFormat& frames,
                                        const BackendOptions& options);

/// A movie as it is after some filters.
class FilteredMovie final : public Movie {
 public:
  /// The movie must outlive it.
  FilteredMovie(Movie& movie, const FilterChain& chain, const BackendOptions& options = {})
      : movie_(&movie), filterer_(make_filterer(chain, movie.format(), options)), frame_(movie.format(), 1) {}

  [[nodiscard]] std::string description() const { return filterer_->description(); }
  [[nodiscard]] ImageFormat format() const override { return filterer_->format(); }
  [[nodiscard]] std::int64_t frames() const override { return movie_->frames(); }
  void read(std::int64_t index, const MutableImageView& into) override {
    movie_->read(index, frame_[0]);
    filterer_->apply(frame_[0], into);
  }

 private:
  Movie* movie_;
  std::unique_ptr<Filterer> filterer_;
  FramePool frame_;
};

}  // namespace beadloop
