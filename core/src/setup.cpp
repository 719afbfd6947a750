#include "core/setup.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace beadloop {

RunSetup RunSetup::of(Calibration calibration, const ImageFormat& format, double pixel_um) {
  return sharing(std::make_shared<const Calibration>(std::move(calibration)), format, pixel_um);
}

RunSetup RunSetup::sharing(std::shared_ptr<const Calibration> calibration, const ImageFormat& format,
                           double pixel_um) {
  RunSetup setup{.format = format, .calibration = std::move(calibration), .pixel_um = pixel_um};
  for (const Point& place : setup.calibration->beads) {
    TrackedBead& bead =
        setup.beads.emplace_back(TrackedBead{static_cast<std::uint32_t>(setup.beads.size()), place, place});
    if (!setup.calibration->has_z()) continue;
    bead.calibration = setup.calibration;
    bead.model = static_cast<int>(bead.id);
  }
  return setup;
}

std::optional<std::size_t> RunSetup::find(std::uint32_t id) const {
  const auto found = std::ranges::lower_bound(beads, id, {}, &TrackedBead::id);
  if (found == beads.end() || found->id != id) return std::nullopt;
  return found - beads.begin();
}

std::size_t RunSetup::index_of(std::uint32_t id) const {
  if (const std::optional<std::size_t> index = find(id)) return *index;
  throw InputError("there is no bead {}", id);
}

bool RunSetup::reports_angles() const {
  return std::ranges::any_of(beads, [](const TrackedBead& bead) {
    return bead.has_angle() || (bead.calibration && bead.calibration->models[bead.model].turning.filmed);
  });
}

bool RunSetup::has_z() const {
  return std::ranges::any_of(beads, [](const TrackedBead& bead) { return bead.model >= 0; });
}

void RunSetup::set_references(const std::vector<std::uint32_t>& ids) {
  const bool some_have_z = has_z();
  for (TrackedBead& bead : beads) bead.reference = false;
  for (const std::uint32_t id : ids) {
    TrackedBead& bead = beads[index_of(id)];
    if (bead.model < 0 && some_have_z)
      throw InputError("bead {} has no z to subtract from the others; calibrate it first", id);
    bead.reference = true;
  }
  const auto is_set_aside = [&](std::uint32_t id) { return !beads[index_of(id)].failure().empty(); };
  if (!ids.empty() && std::ranges::all_of(ids, is_set_aside)) {
    throw InputError("bead {} cannot be the reference, since calibration set it aside: {}", ids[0],
                     beads[index_of(ids[0])].failure());
  }
}

}  // namespace beadloop
