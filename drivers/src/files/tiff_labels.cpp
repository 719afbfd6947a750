#include "files/tiff_labels.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <pugixml.hpp>

namespace beadloop {
namespace {

constexpr std::uint32_t kMicroManagerTag = 51123;
// This keeps the product of three sizes within 64 bits.
constexpr std::int64_t kMostPlanes = 1'000'000'000;
constexpr std::int64_t kMostChannels = 4096;

/// The number that follows a key in `key=1` or `"key": "1"`, or 0.
std::int64_t number_of(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(key);
  if (at == std::string_view::npos) return 0;
  const std::size_t value = std::min(text.find_first_not_of("=\": ", at + key.size()), text.size());
  return std::clamp<std::int64_t>(std::strtoll(std::string(text.substr(value, 20)).c_str(), nullptr, 10), 0,
                                  kMostPlanes);
}

/// Whatever prefix their namespace has.
std::vector<pugi::xml_node> children(pugi::xml_node parent, std::string_view name) {
  std::vector<pugi::xml_node> found;
  for (const pugi::xml_node child : parent) {
    const std::string_view own = child.name();
    if (own.substr(own.find(':') + 1) == name) found.push_back(child);
  }
  return found;
}

std::int64_t count_of(pugi::xml_node node, const std::string& name, std::int64_t least,
                      std::int64_t most = kMostPlanes) {
  return std::clamp<std::int64_t>(node.attribute(name.c_str()).as_llong(), least, most);
}

bool is_in_another_file(pugi::xml_node data, const Path& path) {
  const pugi::xml_attribute own = data.parent().parent().parent().attribute("UUID");
  return std::ranges::any_of(children(data, "UUID"), [&](pugi::xml_node uuid) {
    if (!own.empty()) return std::string_view(uuid.child_value()) != own.value();
    return path.filename() != uuid.attribute("FileName").as_string(path.filename().c_str());
  });
}

/// The rest of the line that starts with `key=`.
std::string line_of(std::string_view text, const std::string& key) {
  const std::size_t at = text.find('\n' + key + '=');
  if (at == std::string_view::npos) return "";
  text.remove_prefix(at + key.size() + 2);
  return std::string(text.substr(0, text.find('\n')));
}

/// In seconds or in micrometres. It is NaN if there is no number, or if the unit is another.
double quantity(const std::string& number, const std::string& unit, bool is_time) {
  static const std::map<std::string, double> kSeconds{{"s", 1},       {"sec", 1},        {"ms", 1e-3},
                                                      {"msec", 1e-3}, {"\u00B5s", 1e-6}, {"us", 1e-6},
                                                      {"ns", 1e-9},   {"min", 60},       {"h", 3600}};
  static const std::map<std::string, double> kMicrometres{{"\u00B5m", 1}, {"\\u00B5m", 1}, {"um", 1},
                                                          {"micron", 1},  {"microns", 1},  {"nm", 1e-3},
                                                          {"mm", 1e3},    {"m", 1e6}};
  const std::map<std::string, double>& units = is_time ? kSeconds : kMicrometres;
  char* end = nullptr;
  const double value = std::strtod(number.c_str(), &end);
  return end != number.c_str() && std::isfinite(value) && units.contains(unit) ? value * units.at(unit)
                                                                               : kUnknown;
}

double quantity(pugi::xml_node node, const std::string& name, bool is_time) {
  return quantity(node.attribute(name.c_str()).value(),
                  node.attribute((name + "Unit").c_str()).as_string(is_time ? "s" : "um"), is_time);
}

/// Micro-Manager's JSON for the page at which `tiff` is.
std::string_view micro_manager_text(TIFF* tiff) {
  std::uint32_t bytes = 0;
  const char* json = nullptr;
  const TIFFField* field = TIFFFindField(tiff, kMicroManagerTag, TIFF_ANY);
  if (field == nullptr || TIFFDataWidth(TIFFFieldDataType(field)) != 1 ||
      TIFFGetField(tiff, kMicroManagerTag, &bytes, &json) == 0)
    return {};
  return {json, bytes};
}

/// What follows a key of that JSON, which is too long to be parsed whole for every frame.
std::string value_after(std::string_view text, std::string_view key) {
  const std::size_t at = text.find(fmt::format("\"{}\"", key));
  if (at == std::string_view::npos) return "";
  text.remove_prefix(std::min(text.find_first_not_of("\": ", at + key.size() + 2), text.size()));
  return std::string(
      text.substr(0, text.find('}') + 1).substr(0, text.starts_with('{') ? std::string_view::npos : 32));
}

/// NDTiff's axes. Any but the time, z and the channel tell positions apart.
void read_axes(const std::string& text, PlaneNames& names, TiffLabels::Page& page) {
  nlohmann::json axes = nlohmann::json::parse(text, nullptr, false);
  if (!axes.is_object()) return;
  const auto number = [](const nlohmann::json& value, std::map<std::string, int>& known) {
    return value.is_number_unsigned() && value < kMostPlanes ? value.get<int>()
                                                             : PlaneNames::number_in(known, value.dump());
  };
  if (axes.contains("channel")) page.plane.channel = number(axes["channel"], names.channels);
  if (!axes.contains("z") && axes["time"].is_number_unsigned() && axes["time"] < kMostPlanes)
    page.time = axes["time"];
  for (const char* axis : {"time", "z", "channel"}) axes.erase(axis);
  if (!axes.empty()) page.plane.position = number(axes.size() == 1 ? axes.front() : axes, names.positions);
}

}  // namespace

TiffLabels::TiffLabels(TIFF* tiff, const Path& path, PlaneNames& names) : names_(&names) {
  const std::string_view text = tiff_field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION, "");
  if (text.starts_with(R"({"shape": [)")) {
    read_shape(tiff, text);
  } else if (text.starts_with("ImageJ=")) {
    read_imagej(text);
  } else if (text.find("openmicroscopy.org") != std::string_view::npos) {
    read_ome(std::string(text).c_str(), path);
  }
}

void TiffLabels::read_imagej(std::string_view text) {
  contiguous_ = true;
  announced_ = number_of(text, "\nimages=");
  Run& run = runs_[0];
  run.slice_step = run.channels = std::max<std::int64_t>(number_of(text, "\nchannels="), 1);
  run.slices = std::max<std::int64_t>(number_of(text, "\nslices="), 1);
  run.slice_um = quantity(line_of(text, "spacing"),
                          line_of(text, line_of(text, "zunit").empty() ? "unit" : "zunit"), false);
  run.times = std::max<std::int64_t>(number_of(text, "\nframes="), 1);
  run.time_step = run.channels * run.slices;
  run.interval_s = quantity(line_of(text, "finterval"),
                            line_of(text, "tunit").empty() ? "s" : line_of(text, "tunit"), true);
}

// As in {"shape": [100, 2, 480, 640], "axes": "TCYX"}. The last sizes are those of a page.
void TiffLabels::read_shape(TIFF* tiff, std::string_view json) {
  constexpr std::string_view kAxes = R"("axes": ")";
  const std::string_view axes =
      json.find(kAxes) == std::string_view::npos ? "" : json.substr(json.find(kAxes) + kAxes.size());
  std::vector<std::int64_t> sizes;
  for (std::size_t at = json.find('['); at < json.find(']'); at = json.find(',', at + 1))
    sizes.push_back(std::max<std::int64_t>(number_of(json.substr(at + 1, 24), ""), 1));
  double samples = 1.0 * tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGEWIDTH) *
                   tiff_field<std::uint32_t>(tiff, TIFFTAG_IMAGELENGTH) *
                   tiff_field<std::uint16_t>(tiff, TIFFTAG_SAMPLESPERPIXEL);
  for (; !sizes.empty() && samples > 1; sizes.pop_back()) samples /= static_cast<double>(sizes.back());
  contiguous_ = samples == 1;
  announced_ = 1;
  for (std::size_t axis = sizes.size(); contiguous_ && axis-- > 0;) {
    if (axis < axes.find('"') && axis < axes.size() && axes[axis] == 'C')
      runs_[0] = {.channels = sizes[axis], .step = announced_};
    announced_ = std::min(announced_ * sizes[axis], kMostPlanes);
  }
}

void TiffLabels::read_ome(const char* text, const Path& path) {
  pugi::xml_document document;
  if (const pugi::xml_parse_result result = document.load_string(text); !result && *text == '<')
    throw InputError("its OME description is damaged: {}", result.description());
  is_ome_ = true;
  int position = 0;
  for (const pugi::xml_node image : children(document.document_element(), "Image")) {
    for (const pugi::xml_node pixels : children(image, "Pixels")) {
      // The samples of one pixel count as channels, but share a page.
      const std::vector<pugi::xml_node> channels = children(pixels, "Channel");
      const std::int64_t samples = channels.empty() ? 1 : count_of(channels[0], "SamplesPerPixel", 1);
      Run run{position, std::max<std::int64_t>(count_of(pixels, "SizeC", 1, kMostChannels) / samples, 1)};
      std::map<char, std::int64_t> steps;
      std::int64_t planes = 1;
      for (const char axis : std::string_view(pixels.attribute("DimensionOrder").as_string("XYCZT"))) {
        if (axis == 'X' || axis == 'Y') continue;
        steps[axis] = planes;
        planes =
            std::min(planes * (axis == 'C' ? run.channels : count_of(pixels, std::string("Size") + axis, 1)),
                     kMostPlanes);
      }
      run.step = std::max<std::int64_t>(steps['C'], 1);
      run.slices = count_of(pixels, "SizeZ", 1);
      run.slice_step = std::max<std::int64_t>(steps['Z'], 1);
      run.slice_um = quantity(pixels, "PhysicalSizeZ", false);
      run.times = count_of(pixels, "SizeT", 1);
      run.time_step = std::max<std::int64_t>(steps['T'], 1);
      run.interval_s = quantity(pixels, "TimeIncrement", true);
      const auto place_of = [&](pugi::xml_node node, const std::string& prefix) {
        std::int64_t place = 0;
        for (const char axis : {'C', 'Z', 'T'}) place += steps[axis] * count_of(node, prefix + axis, 0);
        return place;
      };
      for (const pugi::xml_node plane : children(pixels, "Plane"))
        stamps_[{position, place_of(plane, "The")}] = {quantity(plane, "DeltaT", true),
                                                       quantity(plane, "PositionZ", false)};
      for (const pugi::xml_node data : children(pixels, "TiffData")) {
        if (is_in_another_file(data, path)) {
          continues_ = true;
          continue;
        }
        run.first = place_of(data, "First");
        const std::int64_t page = count_of(data, "IFD", 0);
        runs_[page] = run;
        announced_ = std::max(announced_, page + count_of(data, "PlaneCount", 1));
      }
    }
    ++position;
  }
}

bool TiffLabels::is_of_a_set(TIFF* tiff) const {
  return is_ome_ || !micro_manager_text(tiff).empty();
}

TiffLabels::Page TiffLabels::page_of(TIFF* tiff, std::int64_t page) const {
  const auto& [start, run] = *std::prev(runs_.upper_bound(page));
  const std::int64_t place = run.first + page - start;
  Page labels{{static_cast<int>(place / run.step % run.channels), run.position}};
  const auto prefer = [&](const Stamp& stamp) {
    if (!std::isnan(stamp.time_s)) labels.stamp.time_s = stamp.time_s;
    if (!std::isnan(stamp.z_um)) labels.stamp.z_um = stamp.z_um;
  };
  // An interval gives all the slices of a time point the same time, which no two frames have.
  if (run.times > 1 && run.slices == 1 && run.interval_s > 0)
    labels.stamp.time_s = run.interval_s * static_cast<double>(place / run.time_step % run.times);
  if (run.slices > 1)
    labels.stamp.z_um = run.slice_um * static_cast<double>(place / run.slice_step % run.slices);
  if (const auto own = stamps_.find({run.position, place}); own != stamps_.end()) prefer(own->second);

  const std::string_view text = micro_manager_text(tiff);
  if (text.empty()) return labels;
  if (text.find("\"ChannelIndex\"") != std::string_view::npos)
    labels.plane = {static_cast<int>(number_of(text, "\"ChannelIndex\"")),
                    static_cast<int>(number_of(text, "\"PositionIndex\""))};
  read_axes(value_after(text, "Axes"), *names_, labels);
  prefer({.z_um = quantity(value_after(text, "ZPosition_um_Intended"), "um", false)});
  prefer({quantity(value_after(text, "ElapsedTime-ms"), "ms", true),
          quantity(value_after(text, "ZPositionUm"), "um", false)});
  if (const std::int64_t bits = number_of(text, "\"BitDepth\""); bits < 16)
    labels.camera_bits = static_cast<int>(bits);
  return labels;
}

}  // namespace beadloop
