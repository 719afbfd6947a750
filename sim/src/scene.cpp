#include "sim/scene.hpp"

#include <Eigen/Core>
#include <Eigen/LU>
#include <algorithm>
#include <array>
#include <boost/random/mersenne_twister.hpp>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/poisson_distribution.hpp>
#include <boost/random/seed_seq.hpp>
#include <boost/random/uniform_real_distribution.hpp>
#include <cmath>
#include <numbers>

#include "core/parallel.hpp"

namespace beadloop::sim {
namespace {

constexpr int kBoundIntervals = 40;
// From here on, Poisson's distribution is as good as normal, and that is several times faster to draw.
constexpr double kManyElectrons = 200;
// A shape's maps and bounds take 100 KB and some 30 ms, so a larger field uses these shapes again.
constexpr std::size_t kMostShapes = 256;
// Beyond any listed bead's shape, even with a table for each.
constexpr std::size_t kFirstNeighbourShape = std::size_t{1} << 20;

// Each look has its marker and its attachment in another direction. Multiples of this spread evenly.
constexpr double kGoldenAngleRad = 2.39996;

Settings checked(const Settings& settings) {
  check(settings);
  return settings;
}

}  // namespace

// Rings end before the next bead's region, so that each bead's bound is that of a lone one.
Scene::Scene(const Settings& settings)
    : settings_(checked(settings)),
      layout_(settings),
      reach_px_(0.92 * settings.roi),
      dirt_(settings, layout_.format) {
  if (settings.measured.empty()) optics_.emplace_back(settings, reach_px_);
  for (const RingTable& table : settings.measured) {
    if (std::ssize(optics_) < settings.beads) optics_.emplace_back(settings, reach_px_, table);
  }
  if (settings.marker_um > 0) {
    Settings small = settings;
    small.bead_radius_um = settings.marker_um;
    marker_optics_.emplace(small, reach_px_);
  }
  // A whole number of turns through the optics, so that shapes do not change which table a bead takes.
  const std::size_t wanted =
      settings.irregular > 0 ? std::min(std::ranges::max(layout_.kinds) + 1, kMostShapes) : 1;
  shapes_.resize((wanted + optics_.size() - 1) / optics_.size() * optics_.size());
  bounds_.resize(shapes_.size() * (kBoundIntervals + 1));
  parallel_for(std::ssize(shapes_), [&](std::int64_t look) {
    shapes_[look] = Shape(settings, reach_px_, look);
    for (int i = 0; i <= kBoundIntervals; ++i) {
      bounds_[look * (kBoundIntervals + 1) + i] =
          compute_bound(look, std::lerp(settings.z_min_um, settings.z_max_um, 1.0 * i / kBoundIntervals));
    }
  });
  prepare_neighbours();
}

void Scene::prepare_neighbours() {
  if (layout_.neighbours.empty()) return;
  Settings deeper = settings_;
  neighbour_shapes_.resize(kMostShapes);
  for (const Neighbour& neighbour : layout_.neighbours) {
    deeper.z_min_um = std::min(deeper.z_min_um, settings_.z_min_um + neighbour.above_um);
    deeper.z_max_um = std::max(deeper.z_max_um, settings_.z_max_um + neighbour.above_um);
    const std::size_t number = neighbour.kind % kMostShapes;
    if (neighbour_shapes_[number].round())
      neighbour_shapes_[number] = Shape(settings_, reach_px_, kFirstNeighbourShape + number);
  }
  if (settings_.measured.empty()) neighbour_optics_.emplace(deeper, reach_px_);
}

std::size_t Scene::look_of(std::size_t bead) const {
  // A caller may draw more beads than the scene lists.
  return (bead < layout_.kinds.size() ? layout_.kinds[bead] : bead) % shapes_.size();
}

void Scene::add_listed(std::size_t bead, const Place& place, float share, std::span<float> contrast) const {
  if (!place.present()) return;
  add_look(look_of(bead), place, share, format().width, format().height, contrast);
}

// The two images are added, so what the bead scatters does not interfere with what its marker does.
void Scene::add_look(std::size_t look, const Place& place, float share, int width, int height,
                     std::span<float> contrast) const {
  const auto moved = [&](Place from, double distance_um, std::size_t direction) {
    const double angle_rad = place.angle_rad + kGoldenAngleRad * static_cast<double>(direction);
    from.x_px += distance_um / settings_.pixel_um * std::cos(angle_rad);
    from.y_px += distance_um / settings_.pixel_um * std::sin(angle_rad);
    return from;
  };
  const Place centre = moved(place, settings_.attachment_um, 2 * look + 1);
  add_bead(optics_of(look), shapes_[look], centre, share, width, height, contrast);
  if (!marker_optics_) return;
  add_bead(*marker_optics_, {}, moved(centre, settings_.bead_radius_um + settings_.marker_um, look), share,
           width, height, contrast);
}

void Scene::add_bead(const Optics& optics, const Shape& shape, Place bead, float share, int width, int height,
                     std::span<float> contrast) const {
  bead.x_px += settings_.lean_px_per_um * (bead.z_um - 0.5 * (settings_.z_min_um + settings_.z_max_um));
  const auto astigmatism = static_cast<float>(settings_.astigmatism);
  const auto lopsided = static_cast<float>(settings_.lopsided);
  const std::vector<float> profile = optics.profile(bead.z_um);
  const auto last = static_cast<float>(profile.size() - 2);
  // Two Gauss points on each axis integrate over the pixel. A measured table has had that done to it.
  const float node = settings_.measured.empty() ? 0.28867513F : 0.0F;
  std::vector<float> radii;
  std::vector<float> shares;
  std::vector<float> warp_px;
  std::vector<float> strength;
  const int bottom = std::min(static_cast<int>(bead.y_px + reach_px_), height - 1);
  for (int y = std::max(static_cast<int>(bead.y_px - reach_px_), 0); y <= bottom; ++y) {
    const auto dy = static_cast<float>(y - bead.y_px);
    const double half_chord = std::sqrt(std::max(reach_px_ * reach_px_ - dy * dy, 0.0));
    const int left = std::max(static_cast<int>(bead.x_px - half_chord), 0);
    const int count = std::min(static_cast<int>(bead.x_px + half_chord) + 1, width) - left;
    if (count <= 0) continue;
    radii.resize(count);
    shares.resize(count);
    warp_px.resize(count);
    strength.resize(count, 1);
    // A shape changes so little within a pixel that one value serves all four points.
    if (!shape.round()) shape.row(left - bead.x_px, y - bead.y_px, bead.angle_rad, warp_px, strength);
    for (int x = 0; x < count; ++x) shares[x] = 0.25F * share * strength[x];
    float* row = &contrast[static_cast<std::size_t>(y) * width + left];
    for (const auto [node_x, node_y] :
         {std::array{-node, -node}, {-node, node}, {node, -node}, {node, node}}) {
      const float first_dx = static_cast<float>(left - bead.x_px) + node_x;
      const float squeezed_dy = (dy + node_y) * (1 - astigmatism);
      for (int x = 0; x < count; ++x) {
        const float dx = (first_dx + static_cast<float>(x)) * (1 + astigmatism);
        radii[x] = std::sqrt(dx * dx + squeezed_dy * squeezed_dy) * Optics::kSamplesPerPx;
      }
      for (int x = 0; x < count && lopsided > 0; ++x) {
        const float dx = first_dx + static_cast<float>(x);
        const float side = (0.6F * dx - 0.8F * squeezed_dy) / (radii[x] / Optics::kSamplesPerPx + 4);
        shares[x] = 0.25F * share * strength[x] * (1 + lopsided * side);
      }
      if (!shape.round()) {
        for (int x = 0; x < count; ++x) radii[x] = std::abs(radii[x] + warp_px[x] * Optics::kSamplesPerPx);
      }
      for (int x = 0; x < count; ++x) {
        const float r = std::min(radii[x], last);
        const int i = static_cast<int>(r);
        row[x] += shares[x] * (profile[i] + (r - static_cast<float>(i)) * (profile[i + 1] - profile[i]));
      }
    }
  }
}

std::vector<float> Scene::contrast_of(std::span<const Place> beads, std::uint64_t exposure) const {
  const Settings& s = settings_;
  std::vector<float> contrast(static_cast<std::size_t>(format().width) * format().height);
  boost::mt19937_64 random(exposure * 0x9E3779B97F4A7C15U + s.seed);
  const int instants = 1 + static_cast<int>(std::ceil(3 * s.blur_px));
  for (std::size_t i = 0; i < beads.size(); ++i) {
    const double direction = boost::random::uniform_real_distribution<>(0, std::numbers::pi)(random);
    for (int instant = 0; instant < instants; ++instant) {
      const double along_px = s.blur_px * ((instant + 0.5) / instants - 0.5);
      add_listed(i,
                 {beads[i].x_px + along_px * std::cos(direction),
                  beads[i].y_px + along_px * std::sin(direction), beads[i].z_um, beads[i].angle_rad},
                 1.0F / static_cast<float>(instants), contrast);
    }
  }
  const auto wander = [&] { return s.neighbour_wander_px * boost::normal_distribution<>()(random); };
  const auto height_um = [&](std::size_t bead, double if_absent_um) {
    return bead < beads.size() && beads[bead].present() ? beads[bead].z_um : if_absent_um;
  };
  // These neighbours go down as their beads go up, so that the two seldom look alike.
  for (std::size_t i = 0; i < anchors().size() && s.neighbour_px > 0; ++i) {
    add_listed(i,
               {anchors()[i].x_px + 0.8 * s.neighbour_px + wander(),
                anchors()[i].y_px + 0.6 * s.neighbour_px + wander(),
                s.z_min_um + s.z_max_um - height_um(i, s.z_max_um)},
               1, contrast);
  }
  for (const Neighbour& neighbour : layout_.neighbours) {
    const Place place{neighbour.anchor.x_px + wander(), neighbour.anchor.y_px + wander(),
                      height_um(neighbour.follows, 0.5 * (s.z_min_um + s.z_max_um)) + neighbour.above_um};
    add_bead(neighbour_optics_ ? *neighbour_optics_ : optics_of(neighbour.kind),
             neighbour_shapes_[neighbour.kind % kMostShapes], place, 1, format().width, format().height,
             contrast);
  }
  dirt_.shade(exposure, contrast);
  return contrast;
}

void Scene::render(std::span<const Place> beads, std::uint64_t exposure, const MutableImageView& into) const {
  expose(contrast_of(beads, exposure), exposure, into);
}

void Scene::render_moving(std::span<const std::vector<Place>> paths, std::uint64_t exposure,
                          const MutableImageView& into) const {
  // Drawing the mean place of instants that are closer than this hardly changes the image.
  constexpr double kStillPx = 0.25;
  std::vector<float> contrast(static_cast<std::size_t>(format().width) * format().height);
  for (std::size_t bead = 0; bead < paths.size(); ++bead) {
    for (std::span rest = paths[bead]; !rest.empty();) {
      const auto apart = [&](const Place& p) {
        return std::hypot(p.x_px - rest[0].x_px, p.y_px - rest[0].y_px,
                          (p.z_um - rest[0].z_um) / settings_.pixel_um / 4) +
                   std::abs(p.angle_rad - rest[0].angle_rad) * settings_.bead_radius_um / settings_.pixel_um >
               kStillPx;
      };
      const std::size_t count = std::ranges::find_if(rest, apart) - rest.begin();
      const auto together = static_cast<double>(count);
      Place mean;
      for (const Place& p : rest.first(count))
        mean = {mean.x_px + p.x_px / together, mean.y_px + p.y_px / together, mean.z_um + p.z_um / together,
                mean.angle_rad + p.angle_rad / together};
      add_listed(bead, mean, static_cast<float>(count) / static_cast<float>(paths[bead].size()), contrast);
      rest = rest.subspan(count);
    }
  }
  dirt_.shade(exposure, contrast);
  expose(contrast, exposure, into);
}

void Scene::render_blank(bool lit, std::uint64_t exposure, const MutableImageView& into) const {
  std::vector<float> contrast(static_cast<std::size_t>(format().width) * format().height, lit ? 0 : -1);
  dirt_.shade(exposure, contrast);
  expose(contrast, exposure, into);
}

void Scene::expose(std::span<const float> contrast, std::uint64_t exposure,
                   const MutableImageView& into) const {
  const int width = format().width;
  boost::random::seed_seq seeds{static_cast<std::uint32_t>(settings_.seed),
                                static_cast<std::uint32_t>(exposure),
                                static_cast<std::uint32_t>(exposure >> 32)};
  boost::mt19937_64 random(seeds);
  boost::normal_distribution<> normal;
  const double light_e = settings_.background * settings_.full_well_e *
                         (settings_.flicker > 0 ? std::max(1 + settings_.flicker * normal(random), 0.0) : 1);
  const double read_noise_e = settings_.read_noise_e;
  const double full_scale = format().full_scale;
  const double counts_per_e = full_scale / settings_.full_well_e;
  const auto detect = [&](double mean) {
    if (mean >= kManyElectrons) return mean + std::sqrt(mean + read_noise_e * read_noise_e) * normal(random);
    const int electrons = mean > 0 ? boost::random::poisson_distribution<>(mean)(random) : 0;
    return electrons + read_noise_e * normal(random);
  };
  with_pixel_type(format().type, [&]<class Pixel>(Pixel) {
    std::size_t i = 0;
    for (int y = 0; y < format().height; ++y) {
      Pixel* row = into.row<Pixel>(y);
      for (int x = 0; x < width; ++x) {
        const double electrons = detect(light_e * (1 + contrast[i])) + dirt_.offset_e(x, y);
        row[x] = static_cast<Pixel>(std::clamp(electrons * counts_per_e + 0.5, 0.0, full_scale));
        ++i;
      }
    }
  });
  dirt_.stamp(exposure, into);
}

Place Scene::compute_bound(std::size_t look, double z_um) const {
  const int roi = settings_.roi;
  const auto image = [&](double dx, double dy, double dz, double angle_rad = 0) {
    Eigen::VectorXf contrast = Eigen::VectorXf::Zero(static_cast<Eigen::Index>(roi) * roi);
    add_look(look, {0.5 * roi - 0.3 + dx, 0.5 * roi - 0.6 + dy, z_um + dz, angle_rad}, 1, roi, roi,
             std::span(contrast.data(), contrast.size()));
    return contrast.cast<double>().eval();
  };
  constexpr double kPx = 0.05;
  constexpr double kUm = 0.01;
  const Eigen::VectorXd rings = image(0, 0, 0);
  constexpr double kRad = 0.003;
  const bool has_angle = turns(settings_) && (marker_optics_ || !shapes_[look].round());
  Eigen::Matrix<double, Eigen::Dynamic, 6> slopes(rings.size(), 6);
  slopes << (image(kPx, 0, 0) - image(-kPx, 0, 0)) / (2 * kPx),
      (image(0, kPx, 0) - image(0, -kPx, 0)) / (2 * kPx), (image(0, 0, kUm) - image(0, 0, -kUm)) / (2 * kUm),
      rings, Eigen::VectorXd::Ones(rings.size()), Eigen::VectorXd::Zero(rings.size());
  if (has_angle) slopes.col(5) = (image(0, 0, 0, kRad) - image(0, 0, 0, -kRad)) / (2 * kRad);

  const double light_e = settings_.background * settings_.full_well_e;
  const double rounding_e2 = std::pow(settings_.full_well_e / format().full_scale, 2) / 12;
  const Eigen::ArrayXd variance =
      light_e * (1 + rings.array()).max(0) + std::pow(settings_.read_noise_e, 2) + rounding_e2;
  Eigen::Matrix<double, 6, 6> information = slopes.transpose().lazyProduct(
      (slopes.array().colwise() * (light_e * light_e / variance)).matrix().eval());
  if (!has_angle) information(5, 5) = 1;
  const Eigen::Matrix<double, 6, 1> sigma = information.inverse().diagonal().cwiseSqrt();
  return {sigma(0), sigma(1), sigma(2), has_angle ? sigma(5) : kUnknown};
}

Place Scene::bound(double z_um, std::size_t bead) const {
  if (std::isnan(z_um)) return Place::absent();
  const double share = (z_um - settings_.z_min_um) / (settings_.z_max_um - settings_.z_min_um);
  const double place = std::clamp(share * kBoundIntervals, 0.0, kBoundIntervals - 1e-9);
  const std::size_t index = look_of(bead) * (kBoundIntervals + 1) + static_cast<std::size_t>(place);
  const Place& below = bounds_[index];
  const Place& above = bounds_[index + 1];
  const double t = place - std::floor(place);
  return {std::lerp(below.x_px, above.x_px, t), std::lerp(below.y_px, above.y_px, t),
          std::lerp(below.z_um, above.z_um, t), std::lerp(below.angle_rad, above.angle_rad, t)};
}

}  // namespace beadloop::sim
