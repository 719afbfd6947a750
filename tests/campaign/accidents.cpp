#include "campaign/accidents.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "calibration/calibrate.hpp"
#include "drivers/simulator.hpp"
#include "sim/motion.hpp"

namespace beadloop::test {
namespace {

// Excursions go through focus to the first of these, and as far as the second above the stack.
constexpr double kLowestUm = -8;
constexpr double kAboveStackUm = 5;
// The image is that of a grid of so many beads, which is six regions wide.
constexpr int kGridBeads = 16;
// One pixel in so many is warm, by this share of full scale.
constexpr int kPixelsPerWarmOne = 2999;
constexpr double kWarmShare = 0.12;

double between(std::mt19937& random, double lowest, double highest) {
  return std::uniform_real_distribution<>(lowest, highest)(random);
}

sim::Settings random_settings(int seed) {
  std::mt19937 random(seed);
  sim::Settings s{.beads = kGridBeads, .seed = seed, .frames_per_plane = 3};
  s.roi = 8 * static_cast<int>(between(random, 5, 13));
  s.bead_radius_um = between(random, 0.5, 1.5);
  s.pixel_um = std::min(between(random, 6.5, 10) / s.roi, 0.17);
  s.bead_index = between(random, 1.55, 1.8);
  s.bead_absorption = between(random, 0.01, 0.15);
  s.wavelength_um = between(random, 0.5, 0.7);
  s.aperture = between(random, 0.8, 1.2);
  s.background = between(random, 0.2, 0.4);
  s.full_well_e = 1500 * std::pow(10, between(random, 0, 1.2));
  s.z_min_um = 2 * s.bead_radius_um + between(random, 0, 1);
  s.z_max_um = s.z_min_um + between(random, 1.5, 4);
  s.irregular = between(random, 0, 1) < 0.5 ? 0 : 1;
  s.blotches = 0.015 * s.irregular;
  return s;
}

sim::Settings with_room_along_z(sim::Settings settings) {
  settings.z_min_um = kLowestUm;
  settings.z_max_um += kAboveStackUm;
  return settings;
}

/// A bubble is a lens with a dark rim, and fringes outside it. The smallest are specks.
double transmission(const Film::Bubble& bubble, double distance_px) {
  const double outside_px = distance_px - bubble.radius_px;
  const double rim = 0.7 * std::exp(-std::pow(outside_px / 4, 2));
  return (1 - rim) * (outside_px < 0 ? 1 : 1 + 0.2 * std::sin(outside_px) * std::exp(-outside_px / 10));
}

}  // namespace

Instrument::Instrument(int seed)
    : stack_settings(random_settings(seed)), scene(with_room_along_z(stack_settings)) {
  std::mt19937 random(seed + 1);
  const auto wanted = static_cast<std::size_t>(between(random, 4, kGridBeads + 1));
  const double spacing_px = between(random, 0.8, 1.3) * roi_px();
  for (int attempt = 0; attempt < 1000 && anchors.size() < wanted; ++attempt) {
    const Point place{between(random, 1, 5) * roi_px(), between(random, 1, 5) * roi_px()};
    const auto is_near = [&](Point other) {
      return std::hypot(other.x_px - place.x_px, other.y_px - place.y_px) < spacing_px;
    };
    if (std::ranges::none_of(anchors, is_near)) anchors.push_back(place);
  }
  const std::vector<double> z_um = sim::stack_heights(stack_settings);
  const auto places = [&](std::int64_t frame) {
    std::mt19937 wander(frame);
    std::vector<sim::Place> beads;
    beads.reserve(anchors.size());
    for (const Point& at : anchors)
      beads.push_back(
          {at.x_px + between(wander, -0.5, 0.5), at.y_px + between(wander, -0.5, 0.5), z_um[frame]});
    return beads;
  };
  SimulatedMovie stack(scene, std::ssize(z_um), places, 0);
  // Up to a quarter of the beads are not listed.
  const auto unlisted =
      static_cast<std::size_t>(between(random, 0, 0.25 * static_cast<double>(anchors.size()) + 1));
  calibration =
      calibrate(stack, z_um, std::span(anchors).first(anchors.size() - unlisted), stack_settings.roi);
}

Film::Film(const Instrument& instrument, int seed)
    : instrument_(&instrument), seed_(seed), random_(seed), frames_(kFrames) {
  const sim::Settings& s = instrument.stack_settings;
  const double wander_px = uniform(0, 0.01) * instrument.roi_px();
  for (const Point& anchor : instrument.anchors) {
    const double z_um = uniform(s.z_min_um + 0.1, s.z_max_um - 0.1);
    for (Frame& frame : frames_) {
      const Point step = any_way(uniform(0, 2 * wander_px));
      frame.beads.push_back({anchor.x_px + step.x_px, anchor.y_px + step.y_px, z_um + uniform(-0.03, 0.03)});
    }
  }
  using Accident = void (Film::*)(Time);
  constexpr std::array<std::pair<const char*, Accident>, 8> kAccidents{{{"knock", &Film::knock},
                                                                        {"drift", &Film::drift},
                                                                        {"jump", &Film::jump},
                                                                        {"loss", &Film::loss},
                                                                        {"darkness", &Film::darkness},
                                                                        {"debris", &Film::debris},
                                                                        {"excursion", &Film::excursion},
                                                                        {"change", &Film::change}}};
  for (int count = 1 + seed % 2; count > 0; --count) {
    const auto& [name, accident] = kAccidents[random_() % kAccidents.size()];
    const auto delay = static_cast<std::size_t>(uniform(0, kAccidentFrames / 2.0));
    const std::span<Frame> since = std::span(frames_).subspan(kCalmFrames + delay);
    (this->*accident)({since.first(kAccidentFrames - delay), since});
    name_ += (name_.empty() ? "" : " and ") + std::string(name);
  }
}

double Film::uniform(double lowest, double highest) {
  return between(random_, lowest, highest);
}

std::size_t Film::any_bead() {
  return random_() % instrument_->calibration.beads.size();
}

Point Film::any_way(double length_px) {
  const double angle = uniform(0, 2 * std::numbers::pi);
  return {length_px * std::cos(angle), length_px * std::sin(angle)};
}

void Film::knock(Time time) {
  const Point move = any_way(uniform(0.1, 1.2) * instrument_->roi_px());
  for (Frame& frame : time.since) {
    for (sim::Place& bead : frame.beads) bead = {bead.x_px + move.x_px, bead.y_px + move.y_px, bead.z_um};
  }
}

void Film::drift(Time time) {
  const Point step = any_way(uniform(0.005, 0.04) * instrument_->roi_px());
  for (std::size_t i = 0; i < time.since.size(); ++i) {
    const auto steps = static_cast<double>(std::min(i, time.during.size()));
    for (sim::Place& bead : time.since[i].beads)
      bead = {bead.x_px + steps * step.x_px, bead.y_px + steps * step.y_px, bead.z_um};
  }
}

void Film::jump(Time time) {
  const std::size_t bead = any_bead();
  const sim::Settings& s = instrument_->stack_settings;
  for (Frame& frame : time.during) {
    const Point move = any_way(uniform(0, 0.2) * instrument_->roi_px());
    sim::Place& place = frame.beads[bead];
    place = {place.x_px + move.x_px, place.y_px + move.y_px, uniform(s.z_min_um, s.z_max_um)};
  }
}

void Film::loss(Time time) {
  const std::size_t bead = any_bead();
  for (Frame& frame : uniform(0, 1) < 0.5 ? time.during : time.since)
    frame.beads[bead] = sim::Place::absent();
}

void Film::darkness(Time time) {
  const double light = std::max(uniform(-0.1, 0.1), 0.0);
  for (Frame& frame : time.during) frame.light = light;
}

void Film::debris(Time time) {
  const double roi_px = instrument_->roi_px();
  const Point target = instrument_->anchors[any_bead()];
  const Point aside = any_way(uniform(0, 0.3) * roi_px);
  const double radius_px = 0.02 * roi_px * std::pow(60, uniform(0, 1));
  const Point way = any_way(2 * radius_px + roi_px);
  for (std::size_t i = 0; i < time.during.size(); ++i) {
    const double share = static_cast<double>(i) / static_cast<double>(time.during.size()) - 0.5;
    time.during[i].bubbles.push_back(
        {{target.x_px + aside.x_px + share * way.x_px, target.y_px + aside.y_px + share * way.y_px},
         radius_px});
  }
}

// One bead goes, or the focus does. It may go at once, and it comes back at once.
void Film::excursion(Time time) {
  const bool all = uniform(0, 1) < 0.5;
  const std::size_t only = any_bead();
  const double highest_um = instrument_->scene.settings().z_max_um;
  const double goal_um = uniform(kLowestUm, highest_um);
  const double start = uniform(0, 1) < 0.5 ? 0 : uniform(0, 1);
  for (std::size_t i = 0; i < time.during.size(); ++i) {
    const double share =
        std::lerp(start, 1.0, static_cast<double>(i) / static_cast<double>(time.during.size()));
    for (std::size_t bead = 0; bead < instrument_->anchors.size(); ++bead) {
      double& z_um = time.during[i].beads[bead].z_um;
      if (all || bead == only) z_um = std::lerp(z_um, goal_um, share);
    }
  }
}

void Film::change(Time time) {
  time.during[random_() % time.during.size()].changed_bead = random_() % instrument_->anchors.size();
}

void Film::render(int number, const MutableImageView& into) const {
  const Frame& frame = frames_[number];
  const std::uint64_t exposure = (seed_ + 1) * 1000 + number;
  instrument_->scene.render(frame.beads, exposure, into);
  const sim::Settings& s = instrument_->stack_settings;
  const double full_scale = into.format.full_scale;
  const double counts_per_e = full_scale / s.full_well_e;
  std::mt19937 random(exposure);
  std::normal_distribution<> noise;
  for (int y = 0; y < into.format.height; ++y) {
    for (int x = 0; x < into.format.width; ++x) {
      double light = frame.light;
      for (const Bubble& bubble : frame.bubbles)
        light *= transmission(bubble, std::hypot(x - bubble.centre.x_px, y - bubble.centre.y_px));
      std::uint8_t& pixel = into.row<std::uint8_t>(y)[x];
      double counts = light * pixel;
      // Scaling a pixel scales its noise by too much.
      if (light < 0.99) {
        counts += noise(random) * std::sqrt(counts_per_e * counts * (1 - light) +
                                            (1 - light * light) * std::pow(counts_per_e * s.read_noise_e, 2));
      }
      if ((y * into.format.width + x) % kPixelsPerWarmOne == 0) counts += kWarmShare * full_scale;
      pixel = static_cast<std::uint8_t>(std::clamp(std::round(counts), 0.0, full_scale));
    }
  }
}

}  // namespace beadloop::test
