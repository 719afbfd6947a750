// AVI, BMP and whatever else FFmpeg's libraries decode.
#include <dlfcn.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "files/grey.hpp"
#include "files/readers.hpp"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/pixdesc.h>
}

namespace beadloop {
namespace {

/// They bring a hundred others with them. Linked, those would slow every start and be locked into a live
/// run's memory.
void* ffmpeg_function(const char* name) {
  static void* const library =
      dlopen("libavformat.so." AV_STRINGIFY(LIBAVFORMAT_VERSION_MAJOR), RTLD_NOW | RTLD_LOCAL);
  void* function = library == nullptr ? nullptr : dlsym(library, name);
  if (function == nullptr)
    throw InputError("may be a video, which needs FFmpeg's library libavformat{}; install that",
                     LIBAVFORMAT_VERSION_MAJOR);
  return function;
}

// NOLINTNEXTLINE(cppcoreguidelines-macro-usage): only a macro has both a function's name and its type.
#define FFMPEG(name)                                                                          \
  ([] {                                                                                       \
    static const auto function = reinterpret_cast<decltype(&(name))>(ffmpeg_function(#name)); \
    return function;                                                                          \
  }())

struct FfmpegCloser {
  void operator()(AVFormatContext* own) const { FFMPEG(avformat_close_input)(&own); }
  void operator()(AVCodecContext* own) const { FFMPEG(avcodec_free_context)(&own); }
  void operator()(AVPacket* own) const { FFMPEG(av_packet_free)(&own); }
  void operator()(AVFrame* own) const { FFMPEG(av_frame_free)(&own); }
};
template <class T>
using Owned = std::unique_ptr<T, FfmpegCloser>;

/// Null unless the file's own bytes say what it is. It can lead to no other file, and to no network.
Owned<AVFormatContext> open_container(const Path& path) {
  FFMPEG(av_log_set_level)(AV_LOG_QUIET);
  AVDictionary* settings = nullptr;
  FFMPEG(av_dict_set)(&settings, "protocol_whitelist", "file", 0);
  AVFormatContext* context = FFMPEG(avformat_alloc_context)();
  const std::string url = "file:" + path.string();
  const bool is_open = FFMPEG(avio_open2)(&context->pb, url.c_str(), AVIO_FLAG_READ, nullptr, &settings) >= 0;
  FFMPEG(av_dict_free)(&settings);
  std::conditional_t<(LIBAVFORMAT_VERSION_MAJOR > 58), const AVInputFormat, AVInputFormat>* format = nullptr;
  // Without its name, so that an extension cannot make noise pass for a video.
  const int score = is_open ? FFMPEG(av_probe_input_buffer2)(context->pb, &format, "", nullptr, 0, 0) : 0;
  FFMPEG(avio_closep)(&context->pb);
  FFMPEG(avformat_free_context)(std::exchange(context, nullptr));
  constexpr std::array kPlaylists{"concat", "dash", "hls", "imf", "sdp"};
  if (score <= AVPROBE_SCORE_RETRY || std::ranges::count(kPlaylists, std::string_view(format->name)) > 0)
    return nullptr;
  FFMPEG(av_dict_set)(&settings, "protocol_whitelist", "file", 0);
  const int result = FFMPEG(avformat_open_input)(&context, url.c_str(), format, &settings);
  FFMPEG(av_dict_free)(&settings);
  Owned<AVFormatContext> container(context);
  if (result < 0 || FFMPEG(avformat_find_stream_info)(context, nullptr) < 0)
    throw InputError("the {} file is cut short or damaged", format->name);
  return container;
}

class VideoMovie final : public StoredMovie {
 public:
  VideoMovie(Path path, Owned<AVFormatContext> container, const MovieOptions& options)
      : path_(std::move(path)), container_(std::move(container)) {
    choose_stream(options);
    const bool is_cut = count_frames();
    if (is_cut || frames_ == 0) warn_of_cut(options, frames_);
    rewind();
    decode();
    const AVPixFmtDescriptor& layout = layout_of_frame();
    check_image_size(frame_->width, frame_->height);
    const bool is_colour = (layout.flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL)) != 0;
    grey_ = Grey(is_colour ? 3 : 1, is_colour, {.channel = options.channel});
    const int bits =
        std::max(layout.comp[0].depth, is_colour && layout.nb_components > 1 ? layout.comp[1].depth : 0);
    if ((layout.flags & AV_PIX_FMT_FLAG_BAYER) != 0 || (bits > 16) != is_float(layout))
      throw InputError("has pixels of the kind {}, which beadloop does not read", layout.name);
    format_ = bits > 16 ? ImageFormat{frame_->width, frame_->height, PixelType::f32}
                        : ImageFormat::of_depth(frame_->width, frame_->height, bits);
    pixels_ = frame_->format;
    const AVCodecDescriptor& coding = *FFMPEG(avcodec_descriptor_get)(decoder_->codec_id);
    kind_ = fmt::format("{} in {}", coding.name, container_->iformat->long_name);
    if ((coding.props & AV_CODEC_PROP_LOSSY) != 0) {
      options.warn(
          fmt::format("its coding, {}, {} lossy, which biases positions by more than their error bars; "
                      "record without compression, or as FFV1",
                      coding.name, (coding.props & AV_CODEC_PROP_LOSSLESS) != 0 ? "is usually" : "is"));
    }
  }

  [[nodiscard]] ImageFormat format() const override { return format_; }
  [[nodiscard]] std::int64_t frames() const override { return frames_; }
  [[nodiscard]] std::string kind() const override { return kind_; }
  [[nodiscard]] Stamp stamp() const override {
    // FFmpeg makes up a rate for a file that holds bare pictures.
    const bool is_bare = (container_->iformat->flags & AVFMT_NOTIMESTAMPS) != 0 ||
                         std::string_view(container_->iformat->name).ends_with("_pipe");
    if (is_bare || frame_->best_effort_timestamp == AV_NOPTS_VALUE) return {};
    return {static_cast<double>(frame_->best_effort_timestamp) *
            av_q2d(container_->streams[stream_]->time_base)};
  }

  void read(std::int64_t index, const MutableImageView& into) override {
    if (index < decoded_ - 1) rewind();
    while (decoded_ <= index) decode();
    if (frame_->width != format_.width || frame_->height != format_.height || frame_->format != pixels_)
      throw InputError("frame {} has another size or kind of pixel than the first", index);
    with_pixel_type(format_.type, [&]<class Pixel>(Pixel) {
      for (int y = 0; y < format_.height; ++y) convert_row(y, into.row<Pixel>(y));
    });
  }

 private:
  static bool is_float(const AVPixFmtDescriptor& layout) {
    return (layout.flags & AV_PIX_FMT_FLAG_FLOAT) != 0;
  }
  [[nodiscard]] const AVPixFmtDescriptor& layout_of_frame() const {
    return *FFMPEG(av_pix_fmt_desc_get)(static_cast<AVPixelFormat>(frame_->format));
  }

  /// Several cameras in one file count as its positions.
  void choose_stream(const MovieOptions& options) {
    std::vector<int> streams;
    std::vector<Plane> planes;
    for (const AVStream* stream : std::span(container_->streams, container_->nb_streams)) {
      if (stream->codecpar->codec_type != AVMEDIA_TYPE_VIDEO ||
          (stream->disposition & AV_DISPOSITION_ATTACHED_PIC) != 0)
        continue;
      planes.push_back({0, static_cast<int>(streams.size())});
      streams.push_back(stream->index);
    }
    if (streams.empty()) throw InputError("is a {} file with no video in it", container_->iformat->name);
    stream_ = streams[choose_planes(planes, {.position = options.position})[0]];
  }

  bool next_packet() {
    do {
      FFMPEG(av_packet_unref)(packet_.get());
      if (FFMPEG(av_read_frame)(container_.get(), packet_.get()) < 0) return false;
    } while (packet_->stream_index != stream_ || packet_->size == 0);
    return true;
  }

  /// A header's count is often missing or wrong. Returns whether the file is cut short.
  bool count_frames() {
    while (next_packet()) {
      if ((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0) return true;
      frames_ += (packet_->flags & AV_PKT_FLAG_DISCARD) == 0 ? 1 : 0;
    }
    return false;
  }

  void rewind() {
    container_.reset();
    container_ = open_container(path_);
    if (!container_ || std::cmp_greater_equal(stream_, container_->nb_streams))
      throw InputError("has changed while it was read");
    const AVCodecParameters* coding = container_->streams[stream_]->codecpar;
    const AVCodec* codec = FFMPEG(avcodec_find_decoder)(coding->codec_id);
    if (codec == nullptr) throw InputError("FFmpeg has no decoder for its coding");
    decoder_.reset(FFMPEG(avcodec_alloc_context3)(codec));
    decoder_->max_pixels = kMostPixels;
    // By default it would paint over damage.
    decoder_->err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
    if (FFMPEG(avcodec_parameters_to_context)(decoder_.get(), coding) < 0 ||
        FFMPEG(avcodec_open2)(decoder_.get(), codec, nullptr) < 0)
      throw InputError("its {} video is damaged", codec->name);
    decoded_ = 0;
  }

  void decode() {
    int result = 0;
    while ((result = FFMPEG(avcodec_receive_frame)(decoder_.get(), frame_.get())) == AVERROR(EAGAIN)) {
      const bool has_more = next_packet() && (packet_->flags & AV_PKT_FLAG_CORRUPT) == 0;
      result = FFMPEG(avcodec_send_packet)(decoder_.get(), has_more ? packet_.get() : nullptr);
      if (result < 0) break;
    }
    if (result < 0 || frame_->decode_error_flags != 0 || (frame_->flags & AV_FRAME_FLAG_CORRUPT) != 0)
      throw InputError("the video is damaged at frame {}", decoded_);
    ++decoded_;
  }

  template <class Pixel>
  void convert_row(int y, Pixel* to) {
    const AVPixFmtDescriptor& layout = layout_of_frame();
    const std::size_t width = format_.width;
    const AVComponentDescriptor& first = layout.comp[0];
    const bool is_plain =
        grey_.samples() == 1 &&
        (layout.flags & (AV_PIX_FMT_FLAG_BE | AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BITSTREAM)) == 0 &&
        first.step == sizeof(Pixel) && first.shift == 0;
    if (is_plain) {
      std::memcpy(to,
                  frame_->data[first.plane] + static_cast<std::ptrdiff_t>(y) * frame_->linesize[first.plane],
                  width * sizeof(Pixel));
      return;
    }
    if ((layout.flags & AV_PIX_FMT_FLAG_PAL) != 0) {
      // An entry is blue, green, red and transparency.
      for (std::size_t i = 0; y == 0 && i < greys_.size(); ++i)
        greys_[i] = grey_.of<std::uint8_t>([&](int c) { return frame_->data[1][4 * i + 2 - c]; });
      std::ranges::transform(
          std::span(frame_->data[0] + static_cast<std::ptrdiff_t>(y) * frame_->linesize[0], width), to,
          [&](std::uint8_t index) { return greys_[index]; });
      return;
    }
    std::array<const std::uint8_t*, 4> planes{frame_->data[0], frame_->data[1], frame_->data[2],
                                              frame_->data[3]};
    samples_.resize(3 * width);
    for (int c = 0; c < grey_.samples(); ++c)
      FFMPEG(av_read_image_line2)(&samples_[c * width], planes.data(), frame_->linesize, &layout, 0, y, c,
                                  format_.width, 0, sizeof samples_[0]);
    for (std::size_t x = 0; x < width; ++x) {
      to[x] = grey_.of<Pixel>([&](int c) -> double {
        const std::uint32_t sample = samples_[c * width + x];
        return is_float(layout) ? std::bit_cast<float>(sample) : static_cast<float>(sample);
      });
    }
  }

  Path path_;
  Owned<AVFormatContext> container_;
  Owned<AVCodecContext> decoder_;
  Owned<AVPacket> packet_{FFMPEG(av_packet_alloc)()};
  Owned<AVFrame> frame_{FFMPEG(av_frame_alloc)()};
  int stream_ = 0;
  int pixels_ = 0;
  std::int64_t frames_ = 0;
  std::int64_t decoded_ = 0;
  ImageFormat format_;
  Grey grey_{1, false, {}};
  std::string kind_;
  std::vector<std::uint32_t> samples_;
  /// For each entry of a palette.
  std::array<std::uint8_t, 256> greys_{};
};

}  // namespace

std::unique_ptr<StoredMovie> open_video(const Path& path, const MovieOptions& options) {
  Owned<AVFormatContext> container = open_container(path);
  return container ? std::make_unique<VideoMovie>(path, std::move(container), options) : nullptr;
}

}  // namespace beadloop
