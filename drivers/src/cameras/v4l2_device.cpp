#include "cameras/v4l2_device.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "cameras/link.hpp"
#include "core/error.hpp"

namespace beadloop {
namespace {

template <class Character, std::size_t kSize>
std::string text_of(const Character (&field)[kSize]) {
  return {&field[0], std::ranges::find(field, 0)};
}

/// As v4l2-ctl spells it: "Exposure Time, Absolute" is exposure_time_absolute.
std::string plain_name(const std::string& name) {
  std::string plain;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) {
      plain += static_cast<char>(std::tolower(letter));
    } else if (!plain.empty() && plain.back() != '_') {
      plain += '_';
    }
  }
  return plain.substr(0, plain.find_last_not_of('_') + 1);
}

}  // namespace

SystemCalls& SystemCalls::real() {
  static SystemCalls calls;
  return calls;
}

// Some drivers map only for both reading and writing.
// clang-format off
int SystemCalls::open(const char* path, int flags) { return ::open(path, flags); }
int SystemCalls::close(int file) { return ::close(file); }
int SystemCalls::ioctl(int file, unsigned long request, void* argument) { return ::ioctl(file, request, argument); }
void* SystemCalls::mmap(std::size_t bytes, int file, off_t offset) { return ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset); }
int SystemCalls::munmap(void* memory, std::size_t bytes) { return ::munmap(memory, bytes); }
int SystemCalls::poll(pollfd* file, int timeout_ms) { return ::poll(file, 1, timeout_ms); }
// clang-format on

V4l2Device::V4l2Device(std::string path, SystemCalls& system)
    : path_(std::move(path)),
      system_(&system),
      file_(system.open(path_.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC)) {
  if (file_ < 0)
    throw InputError("{}: cannot be opened: {}{}", path_, std::strerror(errno),
                     errno == EACCES ? "; join the group video" : "");
}

int V4l2Device::try_control(unsigned long request, void* argument) const {
  while (system_->ioctl(file_, request, argument) != 0) {
    if (errno != EINTR) return errno;
  }
  return 0;
}

void V4l2Device::control(unsigned long request, void* argument, std::string_view doing) const {
  if (const int error = try_control(request, argument); error != 0)
    throw InputError("{}: {}: {}", path_, doing, std::strerror(error));
}

std::string V4l2Device::identify() const {
  v4l2_capability about{};
  control(VIDIOC_QUERYCAP, &about, "is not a V4L2 device");
  const std::uint32_t own =
      (about.capabilities & V4L2_CAP_DEVICE_CAPS) != 0 ? about.device_caps : about.capabilities;
  if ((own & V4L2_CAP_VIDEO_CAPTURE) == 0 || (own & V4L2_CAP_STREAMING) == 0)
    throw InputError("{}: does not stream images through the single-planar interface", path_);
  return text_of(about.card);
}

// Without a wish, the present format stays if it is one of ours.
PixelCode V4l2Device::choose_code(const std::string& wanted, std::uint32_t current) const {
  std::vector<PixelCode> offered;
  std::string names;
  for (v4l2_fmtdesc entry{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE}; try_control(VIDIOC_ENUM_FMT, &entry) == 0;
       ++entry.index) {
    const auto code = std::ranges::find(pixel_codes(), entry.pixelformat, &PixelCode::fourcc);
    if (code != pixel_codes().end()) offered.push_back(*code);
    names += fmt::format("{}{}", names.empty() ? "" : ", ",
                         code != pixel_codes().end() ? code->name : text_of(entry.description));
  }
  auto chosen =
      std::ranges::find(offered, wanted.empty() ? current : pixel_code(wanted).fourcc, &PixelCode::fourcc);
  if (chosen == offered.end() && wanted.empty()) chosen = offered.begin();
  if (chosen == offered.end())
    throw InputError("{}: has no {} format; it offers {}", path_, wanted.empty() ? "grey" : wanted, names);
  return *chosen;
}

double V4l2Device::set_rate(std::optional<double> fps) const {
  v4l2_streamparm parameters{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
  v4l2_fract& interval = parameters.parm.capture.timeperframe;
  const bool settable = try_control(VIDIOC_G_PARM, &parameters) == 0 &&
                        (parameters.parm.capture.capability & V4L2_CAP_TIMEPERFRAME) != 0;
  if (fps) {
    if (!settable)
      throw InputError("{}: takes no fps; it may have a control for the rate, to set in features", path_);
    interval = {1000, static_cast<std::uint32_t>(std::lround(1000 * *fps))};
    control(VIDIOC_S_PARM, &parameters, "refuses the frame rate");
  }
  const double rate = interval.numerator == 0 ? 0 : 1.0 * interval.denominator / interval.numerator;
  if (fps && std::abs(rate - *fps) > 0.01 * *fps)
    throw InputError("{}: cannot run at {:g} frames a second; the nearest is {:g}", path_, *fps, rate);
  // A rate that it does not tell is taken to be a slow one.
  return rate > 0 ? rate : 1;
}

std::vector<v4l2_query_ext_ctrl> V4l2Device::controls() const {
  std::vector<v4l2_query_ext_ctrl> all;
  for (v4l2_query_ext_ctrl query{.id = V4L2_CTRL_FLAG_NEXT_CTRL};
       try_control(VIDIOC_QUERY_EXT_CTRL, &query) == 0; query = {.id = query.id | V4L2_CTRL_FLAG_NEXT_CTRL}) {
    if (query.type != V4L2_CTRL_TYPE_CTRL_CLASS &&
        (query.flags & (V4L2_CTRL_FLAG_HAS_PAYLOAD | V4L2_CTRL_FLAG_DISABLED)) == 0)
      all.push_back(query);
  }
  return all;
}

std::vector<Knob> V4l2Device::knobs() const {
  std::vector<Knob> knobs;
  for (const v4l2_query_ext_ctrl& query : controls()) {
    const std::string name = plain_name(text_of(query.name));
    const auto is_about = [&](const char* word) { return name.find(word) != std::string::npos; };
    v4l2_ext_control setting{.id = query.id};
    v4l2_ext_controls settings{.count = 1, .controls = &setting};
    if (!(is_about("exposure") || is_about("gain") || name == "frame_rate") ||
        (query.flags & V4L2_CTRL_FLAG_READ_ONLY) != 0 || try_control(VIDIOC_G_EXT_CTRLS, &settings) != 0)
      continue;
    const std::int64_t value = query.type == V4L2_CTRL_TYPE_INTEGER64 ? +setting.value64 : +setting.value;
    knobs.push_back({name, static_cast<double>(value), static_cast<double>(query.minimum),
                     static_cast<double>(query.maximum)});
  }
  return knobs;
}

void V4l2Device::set_control(const std::string& name, const std::string& value) const {
  std::string names;
  for (const v4l2_query_ext_ctrl& query : controls()) {
    const std::string own = plain_name(text_of(query.name));
    names += " " + own;
    if (own != plain_name(name)) continue;
    const auto number = static_cast<std::int64_t>(
        query.type == V4L2_CTRL_TYPE_BUTTON ? 0 : feature_number(name, value, true));
    // The kernel would clip it without a word.
    if (number < query.minimum || number > query.maximum)
      throw InputError("{}: {} must be {} to {}, not {}", path_, name, query.minimum, query.maximum, number);
    v4l2_ext_control setting{.id = query.id};
    if (query.type == V4L2_CTRL_TYPE_INTEGER64) {
      setting.value64 = number;
    } else {
      setting.value = static_cast<std::int32_t>(number);
    }
    v4l2_ext_controls settings{.count = 1, .controls = &setting};
    return control(VIDIOC_S_EXT_CTRLS, &settings, fmt::format("refuses {}={}", name, value));
  }
  throw InputError("{}: has no control '{}'; its controls are{}", path_, name, names);
}

// A driver does not refuse a format, but changes it to one that it has.
V4l2Device::Frames V4l2Device::set_up(const CameraSettings& settings) const {
  v4l2_format format{.type = V4L2_BUF_TYPE_VIDEO_CAPTURE};
  v4l2_pix_format& image = format.fmt.pix;
  control(VIDIOC_G_FMT, &format, "does not tell its format");
  const PixelCode code = choose_code(settings.pixel_format, image.pixelformat);
  image = {.width = static_cast<std::uint32_t>(settings.width.value_or(image.width)),
           .height = static_cast<std::uint32_t>(settings.height.value_or(image.height)),
           .pixelformat = code.fourcc,
           .field = V4L2_FIELD_NONE};
  control(VIDIOC_S_FMT, &format, "refuses the format");
  ImageFormat frames = code.format(static_cast<int>(image.width), static_cast<int>(image.height));
  if (image.pixelformat != code.fourcc || settings.width.value_or(frames.width) != frames.width ||
      settings.height.value_or(frames.height) != frames.height) {
    throw InputError("{}: has no {} frames of that size; the nearest are {}x{}", path_, code.name,
                     image.width, image.height);
  }
  if (settings.full_scale) frames.full_scale = static_cast<float>(*settings.full_scale);
  const double fps = set_rate(settings.fps);
  for (const std::string& feature : settings.features) {
    const auto [name, value] = split_feature(feature);
    set_control(name, value);
  }
  return {code, frames, std::max<std::size_t>(image.bytesperline, code.bytes(image.width)), fps};
}

std::vector<FoundCamera> find_v4l2_cameras(SystemCalls& system) {
  constexpr int kMostNodes = 256;
  std::vector<FoundCamera> found;
  for (int node = 0; node < kMostNodes; ++node) {
    const std::string path = fmt::format("/dev/video{}", node);
    try {
      found.push_back({"v4l2", path, V4l2Device(path, system).identify()});
    } catch (const InputError& error) {
      if (std::string_view(error.what()).ends_with("video")) found.push_back({"v4l2", path, error.what()});
    }
  }
  return found;
}

}  // namespace beadloop
