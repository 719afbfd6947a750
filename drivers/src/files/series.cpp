// Which files a folder or a pattern stands for.
#include "files/series.hpp"

#include <glob.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <map>
#include <set>

#include "files/planes.hpp"

namespace beadloop {
namespace {

constexpr const char* kDigits = "0123456789";

/// With every number padded to one length, so that 9 comes before 10.
std::string natural_key(std::string name) {
  constexpr std::size_t kLongestNumber = 24;
  for (std::size_t start = 0; (start = name.find_first_of(kDigits, start)) != std::string::npos;) {
    const std::size_t length = std::min(name.find_first_not_of(kDigits, start), name.size()) - start;
    const std::size_t padding = kLongestNumber - std::min(length, kLongestNumber);
    name.insert(start, padding, '0');
    start += padding + length;
  }
  return name;
}

std::vector<Path> images_in(const Path& folder, bool raw) {
  using Names = std::set<std::string>;
  const Names extensions =
      raw ? Names{".raw", ".bin", ".dat"}
          : Names{".tif", ".tiff", ".btf", ".pgm", ".ppm", ".pam", ".pnm", ".png", ".jpg", ".jpeg"};
  std::vector<Path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    if (extensions.contains(boost::to_lower_copy(entry.path().extension().string())) && !hidden)
      files.push_back(entry.path());
  }
  if (error) throw InputError("{}: cannot be read: {}", folder.string(), error.message());
  if (files.empty())
    throw InputError("{}: the folder holds no {} file", folder.string(),
                     raw ? ".raw, .bin or .dat" : "TIFF, Netpbm, PNG or JPEG");
  return files;
}

std::vector<Path> matches_of(const Path& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  if (glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found) != 0)
    throw InputError("{}: no file matches", pattern.string());
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

/// The number after `label`, or 0.
int number_after(const std::string& name, const std::string& label) {
  const std::size_t at = name.rfind(label);
  return at == std::string::npos ? 0 : static_cast<int>(std::strtol(&name[at + label.size()], nullptr, 10));
}

}  // namespace

bool is_series(const Path& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(path, ignored) ||
         (!std::filesystem::exists(path, ignored) && path.string().find_first_of("*?[") != std::string::npos);
}

std::vector<Path> files_of_movie(const Path& path, const MovieOptions& options) {
  if (!is_series(path)) return {path};
  std::multimap<std::string, Path> ordered;
  std::vector<Path> files =
      std::filesystem::is_directory(path) ? images_in(path, !options.raw.empty()) : matches_of(path);
  std::ranges::sort(files);
  for (Path& file : files) ordered.emplace(natural_key(file), std::move(file));
  std::ranges::transform(ordered, files.begin(), [](auto& entry) { return std::move(entry.second); });
  return files;
}

// The names are img_channel000_position000_time000000000_z000.tif, img_000000000_CHANNEL_000.tif in version
// 1, and NAME_MMStack_Pos0.ome.tif.
MovieOptions choose_files(std::vector<Path>& files, MovieOptions options) {
  constexpr std::size_t kOldChannelAt = std::string_view("img_000000000_").size();
  std::vector<Plane> planes;
  std::map<std::string, int> old_channels;
  for (const Path& file : files) {
    const std::string name = file.filename();
    Plane& plane = planes.emplace_back();
    if (name.starts_with("img_channel"))
      plane = {number_after(name, "img_channel"), number_after(name, "_position")};
    if (name.find("_MMStack") != std::string::npos) plane.position = number_after(name, "Pos");
    if (name.starts_with("img_") && name.find_first_not_of(kDigits, 4) == kOldChannelAt - 1 &&
        name.rfind('_') > kOldChannelAt) {
      const std::string channel = name.substr(kOldChannelAt, name.rfind('_') - kOldChannelAt);
      plane.channel = old_channels.emplace(channel, old_channels.size()).first->second;
    }
  }
  MovieOptions by_name;
  const auto differ = [&](int Plane::* field) {
    return std::ranges::count(planes, planes[0].*field, field) != std::ssize(planes);
  };
  if (differ(&Plane::channel)) std::swap(by_name.channel, options.channel);
  if (differ(&Plane::position)) std::swap(by_name.position, options.position);
  std::vector<Path> chosen;
  for (const std::size_t index : choose_planes(planes, by_name)) chosen.push_back(std::move(files[index]));
  files = std::move(chosen);
  return options;
}

}  // namespace beadloop
