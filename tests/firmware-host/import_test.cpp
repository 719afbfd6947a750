// Other trackers' tables and lists, users' formulas and the bound, through the program.
#include <cmath>

#include "formats/calibration_file.hpp"
#include "sim/optics.hpp"
#include "support/files.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

constexpr int kPlanes = 41;

class Import : public InFolder {
 protected:
  /// The simulator's rings, as another tracker would have measured them from z = 3 to 7.
  [[nodiscard]] double intensity(int plane, double r_px) const {
    return 100 * (1 + optics_.profile(3 + 0.1 * plane)[std::lround(r_px * sim::Optics::kSamplesPerPx)]);
  }

  void write_qtrk(const std::string& name, int beads) const {
    constexpr int kBins = 62;
    std::string bytes;
    const auto append = [&](auto value) {
      bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
    };
    for (const int count : {beads, kPlanes, kBins}) append(count);
    for (int i = 0; i < beads * kPlanes * kBins; ++i) {
      const int plane = i / kBins % kPlanes;
      append(static_cast<float>((intensity(plane, 1 + 0.5 * (i % kBins)) - 90) / (30 - 0.2 * plane)));
    }
    write(name, bytes);
  }

  /// The RMS error in z of the trace, whose z counts from `z_zero_um`.
  [[nodiscard]] double z_error_um(const std::string& method, double z_zero_um) const {
    must("beadloop track movie.tif --calibration cal.h5 --out trace.csv --method " + method);
    Table trace = parse_table(read("trace.csv"));
    Table truth = parse_table(read("truth.csv"));
    double squares = 0;
    for (std::size_t i = 0; i < truth["z_um"].size(); ++i)
      squares += std::pow(trace["z_um"][i] + z_zero_um - truth["z_um"][i], 2);
    return std::sqrt(squares / static_cast<double>(truth["z_um"].size()));
  }

 private:
  sim::Optics optics_{{}, 60};
};

TEST_F(Import, QtrkTablesAndBeadListTrack) {
  must("beadloop simulate --out . --beads 2 --frames 200 --frames-per-plane 1 --wander-z-um 2");
  write_qtrk("beads.radialzlut", 2);
  write("beadlist.txt", "48\t47\r\n143\t48\r\n");
  must("beadloop import beads.radialzlut --beads beadlist.txt --roi 64 --z-step 0.1 --out cal.h5");
  EXPECT_LT(z_error_um("fit", 3), 0.012);
  EXPECT_LT(z_error_um("qi", 3), 0.012);
  EXPECT_THAT(shell("beadloop bound cal.h5 --out bound.csv").err,
              HasSubstr("does not know the camera's noise"));
}

TEST_F(Import, AMagTrackTableWithGapsTracks) {
  must("beadloop simulate --out . --beads 2 --frames 200 --frames-per-plane 1 --wander-z-um 2");
  std::string text;
  for (int row = -1; row < 32; ++row) {
    for (int plane = kPlanes - 1; plane >= 0; --plane) {
      const bool gap = row == 0 && plane % 3 == 0;
      text += fmt::format("{:e} ", row < 0 ? 3000 + 100 * plane : (gap ? NAN : intensity(plane, row)));
    }
    text += "\r\n";
  }
  write("zlut.txt", text);
  must("beadloop import zlut.txt --beads beads.csv --roi 64 --out cal.h5");
  EXPECT_LT(z_error_um("fit", 0), 0.012);
}

// Labels: slow
TEST_F(Import, TheSimulatorDrawsFromATable) {
  write_qtrk("one.radialzlut", 1);
  must(
      "beadloop simulate --out . --table one.radialzlut --frames 100 --frames-per-plane 1 --z-min-um 10 "
      "--z-max-um 18 --wander-z-um 3");
  must("beadloop import one.radialzlut --beads beads.csv --roi 64 --z-step 0.2 --out cal.h5");
  EXPECT_LT(z_error_um("fit", 10), 0.01);
}

TEST_F(Import, BadTablesAreRefused) {
  write_qtrk("three.radialzlut", 3);
  write("beads.csv", "x,y\n40,40\n90,40\n");
  write("cut.radialzlut", read("three.radialzlut").substr(0, 999));
  write("ragged.txt", "1 2 3 4\n1 2 3\n");
  for (const auto& [arguments, cause] : std::map<std::string, std::string>{
           {"three.radialzlut", "three.radialzlut: a QTrk table does not store its z step"},
           {"three.radialzlut --z-step 1", "there are 3 tables for 2 beads"},
           {"cut.radialzlut --z-step 1", "cut.radialzlut: announces 3 beads of 41 planes and 62 radii"},
           {"ragged.txt", "ragged.txt: line 2 has 3 numbers"},
           {"beads.csv", "line 1: 'x,y' is not a number"}}) {
    const Outcome outcome = shell("beadloop import --beads beads.csv --roi 64 --out cal.h5 " + arguments);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

// Labels: slow
TEST_F(Import, RealTablesAgreeWithinAPlane) {
  if (!std::filesystem::exists(public_data(""))) GTEST_SKIP() << "the public data is absent";
  std::filesystem::create_directory_symlink(public_data(""), at("data"));
  must(
      "beadloop simulate --out . --table data/qtrk/10x.radialzlut --roi 80 --beads 10 --frames 100 "
      "--frames-per-plane 1 "
      "--z-min-um 0 --z-max-um 14.9 --wander-z-um 6");
  must("beadloop import data/qtrk/1x.radialzlut --beads beads.csv --roi 80 --z-step 0.1 --out cal.h5");
  EXPECT_LT(z_error_um("fit", 0), 0.1);
  EXPECT_LT(z_error_um("qi", 0), 0.1);

  for (const char* table : {"qtrk/lut000.jpg", "magtrack/simulation_zlut.txt"}) {
    must(
        fmt::format("beadloop simulate --out . --table data/{} --beads 1 --frames 50 --frames-per-plane 1 "
                    "--z-min-um 0 --z-max-um 14.9",
                    table));
    must(fmt::format("beadloop import data/{} --beads beads.csv --roi 64 --z-step 0.1 --out cal.h5", table));
  }
  EXPECT_EQ(read_calibration(at("cal.h5")).grid.z_min_um, -5);
}

using OwnModels = InFolder;

TEST_F(OwnModels, ParametersGoIntoTheTrace) {
  const ImageFormat format = ImageFormat::of_depth(30, 30, 16);
  write_movie("spots.tif",
              {spot_image(format, {14.3, 15.6}, 5000, 1.8, 50, 1), spot_image(format, {}, 0, 1, 50, 2)});
  write("beads.csv", "x,y\n15,15\n");
  const std::string track = "beadloop track spots.tif --beads beads.csv --roi 16 --out trace.csv ";
  must(track + "--config " + source_path("examples/gaussian.toml").string());
  Table trace = parse_table(read("trace.csv"));
  EXPECT_NEAR(trace["x_px"].at(0), 14.3, 0.03);
  EXPECT_NEAR(trace["fit_height"].at(0), 5000, 100);
  EXPECT_NEAR(trace["fit_floor"].at(0), 50, 5);
  EXPECT_TRUE(std::isnan(trace["fit_width"].at(1)));
  must(track + "--method gauss");
  EXPECT_NEAR(parse_table(read("trace.csv"))["fit_width_px"].at(0), 1.8, 0.02);

  write("bad.toml", "[method]\nformula = 'x * (y'\n");
  EXPECT_THAT(shell(track + "--config bad.toml").err,
              HasSubstr("bad.toml: the formula, at character 7: expected ')'"));
  write("wide.toml", "[method]\nname = 'qi'\nmax_radius_px = 30\n");
  EXPECT_THAT(shell(track + "--config wide.toml").err,
              HasSubstr("max_radius_px is 30, but a region of 16 px"));
}

}  // namespace
}  // namespace beadloop::test
