#include "engine/live/grabbing.hpp"

#include "engine/live/feed.hpp"
#include "engine/output.hpp"

namespace beadloop {
namespace {

/// The frames that a camera gives from now on, whichever are asked for.
class LiveMovie final : public Movie {
 public:
  LiveMovie(Feed& feed, std::int64_t frames, const FrontEnd& user)
      : feed_(&feed), user_(&user), frames_(frames) {
    feed.camera().start();
  }

  [[nodiscard]] ImageFormat format() const override { return feed_->camera().pool().layout().format; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  [[nodiscard]] std::uint64_t missed() const { return last_ - first_ + 1 - frames_; }

  void read(std::int64_t index, const MutableImageView& into) override {
    constexpr int kPatienceS = 30;
    Camera& camera = feed_->camera();
    for (int tenths = 0; tenths < 10 * kPatienceS && !user_->interrupted() && !camera.ended(); ++tenths) {
      const std::optional<Frame> frame = camera.newest(feed_->clock().now_ns() + kNsPerSecond / 10);
      if (!frame) continue;
      copy_pixels(frame->image, into);
      last_ = frame->number;
      if (index == 0) first_ = last_;
      if (camera.intact()) return;
    }
    throw std::runtime_error(fmt::format("{} gave only {} whole frames", camera.description(), index));
  }

 private:
  Feed* feed_;
  const FrontEnd* user_;
  std::int64_t frames_;
  std::uint64_t first_ = 0;
  std::uint64_t last_ = 0;
};

}  // namespace

void grab_frames(const RunSettings& run, int frames, const Path& to, const FrontEnd& user) {
  Output out(to, FileKind::grabbed_movie, run.replay.with_files({run.camera.device}));
  Feed feed(run, user);
  LiveMovie movie(feed, frames, user);
  out.write_movie(movie, user.progress_of("grabbing"));
  out.commit();
  user.tell(fmt::format("wrote {} {} frame{} from {}, and missed {} between them", frames,
                        movie.format().describe(), frames == 1 ? "" : "s", feed.camera().description(),
                        movie.missed()));
}

}  // namespace beadloop
