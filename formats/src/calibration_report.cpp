#include "formats/calibration_report.hpp"

#include <fmt/ranges.h>
#include <png.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <boost/archive/iterators/base64_from_binary.hpp>
#include <boost/archive/iterators/transform_width.hpp>
#include <cmath>

#include "formats/page.hpp"

namespace beadloop {
namespace {

constexpr std::string_view kHead = R"(<!doctype html>
<meta charset="utf-8">
<title>beadloop calibration</title>
<style>
  body { font: 15px system-ui, sans-serif; margin: 2em }
  table { border-collapse: collapse }
  th, td { padding: .4em 1em; text-align: left; vertical-align: top; border-top: 1px solid #ccc }
  img { width: 180px; height: 120px }
  .warning { color: #a40 }
</style>
)";

std::string base64(const std::vector<unsigned char>& bytes) {
  using Digits = boost::archive::iterators::base64_from_binary<
      boost::archive::iterators::transform_width<std::vector<unsigned char>::const_iterator, 6, 8>>;
  std::string text(Digits(bytes.begin()), Digits(bytes.end()));
  return text.append((3 - bytes.size() % 3) % 3, '=');
}

/// The coefficients of the radial table, with z going up, as an element of a page.
std::string picture(const BeadModel& model, const SplineGrid& grid) {
  const auto [darkest, brightest] = std::ranges::minmax(model.intensity);
  std::vector<unsigned char> grey;
  grey.reserve(model.intensity.size());
  for (const float value : model.intensity)
    grey.push_back(static_cast<unsigned char>(255 * (value - darkest) / (brightest - darkest)));
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(grid.radial_knots),
                  .height = static_cast<png_uint_32>(grid.z_knots()),
                  .format = PNG_FORMAT_GRAY};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::vector<unsigned char> png(size);
  if (png_image_write_to_memory(&image, png.data(), &size, 0, grey.data(), -grid.radial_knots, nullptr) == 0)
    throw std::runtime_error(fmt::format("a table's picture could not be made: {}", &image.message[0]));
  png.resize(size);
  return fmt::format(R"(<img alt="table" src="data:image/png;base64,{}">)", base64(png));
}

std::string what_was_learnt(const BeadModel& model) {
  std::vector<std::string> parts;
  parts.emplace_back(model.image.empty() ? "round rings" : "rings that are not round");
  if (const std::vector<float>& c = model.centre_px; !c.empty())
    parts.push_back(
        fmt::format("a centre that moves by {:.2f} px", std::hypot(c[c.size() - 2] - c[0], c.back() - c[1])));
  if (model.drift_px > 0)
    parts.push_back(fmt::format("sideways drift of {:.2f} px, which is left out", model.drift_px));
  if (model.wobble_um > 0)
    parts.push_back(
        fmt::format("its own motion of {:.0f} nm in z, which is left out", 1e3 * model.wobble_um));
  if (model.has_angle() || model.turning.filmed) parts.push_back(about_angle(model));
  if (!model.gains.empty()) parts.emplace_back("a pattern fixed on the sensor");
  for (const NeighbourModel& neighbour : model.neighbours)
    parts.push_back(
        fmt::format("the rings of a neighbour {:.0f} px away", std::hypot(neighbour.x_px, neighbour.y_px)));
  if (model.neighbours.empty() && std::isfinite(model.clearance_px))
    parts.push_back(fmt::format("a neighbour {:.0f} px away", model.clearance_px));
  return fmt::to_string(fmt::join(parts, "<br>"));
}

}  // namespace

std::string about_angle(const BeadModel& model) {
  const Turning& turning = model.turning;
  if (!model.has_angle()) return "it has no angle, since too little of its image turns with it";
  const double pivot_px = std::hypot(turning.pivot_x_px, turning.pivot_y_px);
  return fmt::format(
      "its angle is known to {:.2g} degrees{}", turning.sigma_rad * 360 / kTurnRad,
      pivot_px > 0 ? fmt::format(", and it turns about a point {:.1f} px from its centre", pivot_px) : "");
}

std::string report_page(const Calibration& calibration, std::span<const BeadSummary> summaries,
                        std::span<const std::string> names) {
  const SplineGrid& grid = calibration.grid;
  std::string page(kHead);
  const double scale = scale_of(calibration.filters);
  page += fmt::format(
      "<h1>Calibration {}</h1>\n<p>Regions of {:g} px, after {}. In each table r runs to the right, from 0 "
      "to {:g} px, and z upwards, from {:g} to {:g} µm. Precision is the standard error in one frame, at the "
      "stack's light. The scale is the standard error of a step of {:g} nm, if the focus moved as "
      "logged.</p>\n"
      "<table>\n<tr><th>Bead<th>x, y (px)<th>Table<th>Usable z (µm)<th>Precision<th>Learnt<th>Warnings\n",
      calibration.id, calibration.roi_px / scale, as_text(describe(calibration.filters)),
      grid.radius_px() / scale, grid.z_min_um, grid.z_max_um, 1e3 * kScaleStepUm);
  for (std::size_t i = 0; i < summaries.size(); ++i) {
    const BeadModel& model = calibration.models[i];
    const BeadSummary& summary = summaries[i];
    page += fmt::format("<tr><td>{}<td>{:.1f}, {:.1f}", names.empty() ? std::to_string(i) : names[i],
                        calibration.beads[i].x_px, calibration.beads[i].y_px);
    if (!model.usable()) {
      page += fmt::format("<td colspan=5 class=warning>Set aside: {}\n", model.failure);
      continue;
    }
    page += fmt::format(
        "<td>{}<td>{:.2f} to {:.2f}<td>x and y {:.2g} px<br>z {:.1f} nm, at worst {:.1f}<br>scale "
        "{}<td>{}<td "
        "class=warning>{}\n",
        picture(model, grid), summary.lowest_um, summary.highest_um, summary.typical_xy_px,
        1e3 * summary.typical_z_um, 1e3 * summary.worst_z_um,
        model.scale_error > 0 ? fmt::format("{:.1f}%", 100 * model.scale_error) : "unknown",
        what_was_learnt(model), boost::replace_all_copy(model.warnings, "\n", "<br>"));
  }
  return page + "</table>\n";
}

}  // namespace beadloop
