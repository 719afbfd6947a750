#include "files/tiff_labels.hpp"

#include <algorithm>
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

}  // namespace

TiffLabels::TiffLabels(TIFF* tiff, const Path& path) {
  const std::string_view text = tiff_field<const char*>(tiff, TIFFTAG_IMAGEDESCRIPTION, "");
  if (text.starts_with(R"({"shape": [)")) {
    read_shape(tiff, text);
  } else if (text.starts_with("ImageJ=")) {
    contiguous_ = true;
    announced_ = number_of(text, "\nimages=");
    runs_[0].channels = std::max<std::int64_t>(number_of(text, "\nchannels="), 1);
  } else if (text.find("openmicroscopy.org") != std::string_view::npos) {
    read_ome(std::string(text).c_str(), path);
  }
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
      for (const pugi::xml_node data : children(pixels, "TiffData")) {
        if (is_in_another_file(data, path)) {
          continues_ = true;
          continue;
        }
        run.first = 0;
        for (const char axis : {'C', 'Z', 'T'})
          run.first += steps[axis] * count_of(data, std::string("First") + axis, 0);
        const std::int64_t page = count_of(data, "IFD", 0);
        runs_[page] = run;
        announced_ = std::max(announced_, page + count_of(data, "PlaneCount", 1));
      }
    }
    ++position;
  }
}

Plane TiffLabels::plane_of(TIFF* tiff, std::int64_t page) const {
  std::uint32_t bytes = 0;
  const char* json = nullptr;
  const TIFFField* field = TIFFFindField(tiff, kMicroManagerTag, TIFF_ANY);
  if (field != nullptr && TIFFDataWidth(TIFFFieldDataType(field)) == 1 &&
      TIFFGetField(tiff, kMicroManagerTag, &bytes, &json) != 0) {
    const std::string_view text(json, bytes);
    if (text.find("\"ChannelIndex\"") != std::string_view::npos)
      return {static_cast<int>(number_of(text, "\"ChannelIndex\"")),
              static_cast<int>(number_of(text, "\"PositionIndex\""))};
  }
  const auto& [start, run] = *std::prev(runs_.upper_bound(page));
  return {static_cast<int>((run.first + page - start) / run.step % run.channels), run.position};
}

}  // namespace beadloop
