#include <beadloop.h>
#include <sys/mman.h>

#include <cmath>

#include "drivers/simulator.hpp"
#include "formats/calibration_file.hpp"
#include "sim/motion.hpp"
#include "support/files.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

using CApi = InFolder;

/// Pixels with no gap between their rows, that begin or end where memory that cannot be read does.
class Fenced {
 public:
  Fenced(const ImageView& image, bool at_the_end)
      : bytes_((image.format.bytes() / kPage + 3) * kPage),
        memory_(
            static_cast<std::byte*>(mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))),
        pixels_(memory_ + (at_the_end ? bytes_ - kPage - image.format.bytes() : kPage)) {
    mprotect(memory_ + kPage, bytes_ - 2 * kPage, PROT_READ | PROT_WRITE);
    copy_pixels(image, {pixels_, image.format, image.format.row_bytes()});
    mprotect(memory_ + kPage, bytes_ - 2 * kPage, PROT_READ);
  }
  ~Fenced() { munmap(memory_, bytes_); }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  [[nodiscard]] const void* pixels() const { return pixels_; }

 private:
  static constexpr std::size_t kPage = 65'536;
  std::size_t bytes_;
  std::byte* memory_;
  std::byte* pixels_;
};

TEST_F(CApi, FitsAFormulaWithItsSettings) {
  const Image spot = spot_image(ImageFormat::of_depth(32, 32, 16), {15.3, 16.4}, 3000, 2, 100, 1);
  const beadloop_layout layout{32, 32, 16, 1};
  const std::array xy{15.0, 16.0};
  beadloop_calibration* beads = nullptr;
  beadloop_method* method = nullptr;
  beadloop_tracker* tracker = nullptr;
  ASSERT_EQ(beadloop_calibration_without_z(xy.data(), 1, 24, nullptr, &beads), BEADLOOP_OK);
  ASSERT_EQ(beadloop_method_create(nullptr, &method), BEADLOOP_OK);
  EXPECT_EQ(beadloop_method_set_number(method, "iterations", 0), BEADLOOP_BAD_INPUT);
  EXPECT_STREQ(beadloop_last_error(), "'iterations' must be a whole number from 1 to 100");
  EXPECT_EQ(beadloop_method_set_list(method, "radial_weights", xy.data(), 2), BEADLOOP_OK);
  EXPECT_EQ(beadloop_method_set_text(method, "formula", "h * exp(-(x^2 + y^2) / (2 * w^2)) + b"),
            BEADLOOP_OK);
  const auto create = [&] {
    return beadloop_tracker_create_with(beads, spot.view().data, &layout, method, "cpu", 1, &tracker);
  };
  EXPECT_EQ(create(), BEADLOOP_BAD_INPUT) << "its parameters are still missing";
  for (const auto& [name, start] : {std::pair("w", 3.0), {"h", 2000}, {"b", 50}})
    EXPECT_EQ(beadloop_method_add_parameter(method, name, start), BEADLOOP_OK);
  ASSERT_EQ(create(), BEADLOOP_OK) << beadloop_last_error();
  beadloop_method_free(method);
  beadloop_position position{};
  std::array<float, 3> fitted{};
  std::int32_t count = 0;
  EXPECT_EQ(beadloop_track(tracker, spot.view().data, &layout, &position, 1), BEADLOOP_OK);
  EXPECT_EQ(beadloop_tracker_parameters(tracker, fitted.data(), 3, &count), BEADLOOP_OK);
  EXPECT_NEAR(position.x_px, 15.3, 0.05);
  EXPECT_EQ(count, 3);
  EXPECT_NEAR(fitted[0], 2, 0.05);
  beadloop_tracker_free(tracker);
  beadloop_calibration_free(beads);
}

TEST_F(CApi, ReadsNothingOutsideTheCallersPixels) {
  for (const int bits : {8, 16, 32}) {
    const ImageFormat format =
        bits == 32 ? ImageFormat{19, 19, PixelType::f32} : ImageFormat::of_depth(19, 19, bits);
    const Image spot = spot_image(format, {9.2, 8.9}, 150, 2, 20, 1);
    const beadloop_layout layout{19, 19, bits, 1};
    const std::array xy{9.0, 9.0};
    for (const char* filters : {"", "gaussian:1", "gaussian5\r\nlowpass:3\r\n", "resize:2"}) {
      for (const int roi : {16, 17, 19}) {
        const Fenced fenced(spot.view(), roi != 16);
        beadloop_calibration* beads = nullptr;
        ASSERT_EQ(beadloop_calibration_without_z(xy.data(), 1, roi, filters, &beads), BEADLOOP_OK)
            << beadloop_last_error();
        for (const char* method : {"fit", "qi", "xcor", "com", "symmetry", "gauss"}) {
          // Behind filters, all methods read the same pixels.
          if (*filters != 0 && *method != 'f') continue;
          beadloop_tracker* tracker = nullptr;
          beadloop_position position{};
          ASSERT_EQ(beadloop_tracker_create(beads, fenced.pixels(), &layout, method, "cpu", 1, &tracker),
                    BEADLOOP_OK)
              << beadloop_last_error();
          EXPECT_EQ(beadloop_track(tracker, fenced.pixels(), &layout, &position, 1), BEADLOOP_OK);
          EXPECT_TRUE(*filters != 0 || std::abs(position.x_px - 9.2) < 0.3) << method << " " << position.x_px;
          beadloop_tracker_free(tracker);
        }
        beadloop_calibration_free(beads);
      }
    }
  }
}

TEST_F(CApi, TracksWithAStoredCalibrationWithinTheCallersPixels) {
  const Image image = read_movie(source_path("tests/samples/lopsided-bead.tif")).at(0);
  const ImageFormat format = image.view().format;
  const Calibration stored = read_calibration(source_path("tests/samples/calibration-v2.h5"));
  const Position expected = Tracker(stored, format, {BackendKind::cpu}).track(image.view()).at(0);
  const Fenced fenced(image.view(), true);
  const beadloop_layout layout{format.width, format.height, 8, 1};
  beadloop_calibration* calibration = nullptr;
  beadloop_tracker* tracker = nullptr;
  ASSERT_EQ(beadloop_calibration_load(source_path("tests/samples/calibration-v2.h5").c_str(), &calibration),
            BEADLOOP_OK);
  ASSERT_EQ(beadloop_calibration_save(calibration, at("copy.h5").c_str()), BEADLOOP_OK);
  EXPECT_EQ(read_calibration(at("copy.h5")).models, stored.models);
  ASSERT_EQ(beadloop_tracker_create(calibration, fenced.pixels(), &layout, nullptr, "cpu", 0, &tracker),
            BEADLOOP_OK);
  beadloop_calibration_free(calibration);
  std::vector<beadloop_position> positions(stored.beads.size());
  EXPECT_EQ(beadloop_track(tracker, fenced.pixels(), &layout, positions.data(), 0), BEADLOOP_BAD_INPUT);
  EXPECT_EQ(beadloop_track(tracker, fenced.pixels(), &layout, positions.data(), std::ssize(positions)),
            BEADLOOP_OK);
  beadloop_tracker_free(tracker);
  EXPECT_TRUE(expected.valid());
  EXPECT_EQ(std::tie(positions[0].x_px, positions[0].z_um, positions[0].sigma_z_um, positions[0].status),
            std::tie(expected.x_px, expected.z_um, expected.sigma_z_um, expected.status));
}

TEST_F(CApi, CalibratesWithATurnAndGivesAngles) {
  sim::Settings settings = quick();
  settings.marker_um = 0.5;
  const sim::Scene scene(settings);
  const ImageFormat format = scene.format();
  const auto packed = [&](SimulatedMovie movie) {
    std::vector<std::byte> pixels(format.bytes() * movie.frames());
    for (int i = 0; i < movie.frames(); ++i)
      movie.read(i, {&pixels[i * format.bytes()], format, format.row_bytes()});
    return std::pair(pixels,
                     beadloop_layout{format.width, format.height, 8, static_cast<int>(movie.frames())});
  };
  const auto [stack, stack_layout] = packed(SimulatedMovie::stack(scene));
  const auto [film, film_layout] = packed(SimulatedMovie::turn(scene));
  const std::array xy{scene.anchors()[0].x_px, scene.anchors()[0].y_px};
  beadloop_calibration* calibration = nullptr;
  beadloop_tracker* tracker = nullptr;
  ASSERT_EQ(beadloop_calibrate_with_turn(stack.data(), &stack_layout, sim::stack_heights(settings).data(),
                                         film.data(), &film_layout, xy.data(), 1, 64, nullptr, &calibration),
            BEADLOOP_OK);
  ASSERT_EQ(beadloop_tracker_create(calibration, film.data(), &film_layout, nullptr, "cpu", 1, &tracker),
            BEADLOOP_OK);
  std::vector<beadloop_position> positions(film_layout.frames);
  std::vector<beadloop_angle> angles(positions.size());
  EXPECT_EQ(beadloop_track_with_angles(tracker, film.data(), &film_layout, positions.data(), angles.data(),
                                       film_layout.frames),
            BEADLOOP_OK);
  EXPECT_NEAR(angles.back().angle_rad, sim::turn_places(scene, film_layout.frames - 1)[0].angle_rad, 0.01);
  beadloop_tracker_free(tracker);
  beadloop_calibration_free(calibration);
}

TEST_F(CApi, GivesACodeAndACauseForBadInput) {
  const std::vector<std::uint16_t> pixels(64 * 64);
  std::int32_t count = 0;
  const auto cause = [&](beadloop_layout layout, int roi = 32, const char* filters = nullptr) {
    EXPECT_EQ(beadloop_find(pixels.data(), &layout, roi, filters, nullptr, 0, &count), BEADLOOP_BAD_INPUT);
    return std::string(beadloop_last_error());
  };
  using testing::HasSubstr;
  EXPECT_THAT(cause({-1, 64, 8, 1}), HasSubstr("-1x64"));
  EXPECT_THAT(cause({64, 64, 24, 1}), HasSubstr("bits must be"));
  EXPECT_THAT(cause({64, 64, 8, 0}), HasSubstr("at least one frame"));
  EXPECT_THAT(cause({64, 64, 16, 1, 64}), HasSubstr("cannot be 64 bytes apart"));
  EXPECT_THAT(cause({32, 32, 16, 1, 65}), HasSubstr("multiples of 2"));
  EXPECT_THAT(cause({64, 64, 8, 1}, 65), HasSubstr("does not fit"));
  EXPECT_THAT(cause({64, 64, 8, 1}, 32, "dark:absent.tif"), HasSubstr("absent.tif"));
  EXPECT_EQ(beadloop_track(nullptr, nullptr, nullptr, nullptr, 0), BEADLOOP_BAD_INPUT);
  EXPECT_THAT(beadloop_last_error(), HasSubstr("NULL"));
}

}  // namespace
}  // namespace beadloop::test
