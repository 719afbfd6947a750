// Real microscope images, from public data that lies beside the checkout.
#include <algorithm>
#include <cmath>
#include <random>

#include "formats/calibration_file.hpp"
#include "formats/lists.hpp"
#include "support/files.hpp"

namespace beadloop::test {
namespace {

class RealData : public InFolder {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(public_data(""))) GTEST_SKIP() << "the public data is absent";
    std::filesystem::create_directory_symlink(public_data(""), at("data"));
  }
};

// Labels: slow
TEST_F(RealData, FindPicksTheBeadsOfAField) {
  must("beadloop find data/qtrk/00008153.jpg --roi 48 --out beads.csv");
  const std::vector<Point> found = read_beads(at("beads.csv"));
  Table listed = parse_table(read("data/qtrk/00008153-beads.csv"));
  int clear = 0;
  int beads = 0;
  for (std::size_t i = 0; i < listed["x"].size(); ++i) {
    const auto matches = [&](Point p) {
      return std::hypot(p.x_px - listed["x"][i], p.y_px - listed["y"][i]) < 3;
    };
    if (std::ranges::none_of(found, matches)) continue;
    ++beads;
    clear += static_cast<int>(listed["clear"][i]);
  }
  EXPECT_GE(clear, 42);
  EXPECT_LE(std::ssize(found) - beads, 3);
}

// Labels: slow
TEST_F(RealData, FindTellsBeadsFromShadowsAndDoublets) {
  must("beadloop find data/sweep/field-024.jpg --roi 100 --out beads.csv");
  Table found = parse_table(read("beads.csv"));
  Table objects = parse_table(read("data/sweep/field-024-objects.csv"));
  std::map<std::string, int> counts;
  for (std::size_t i = 0; i < found["x"].size(); ++i) {
    for (std::size_t k = 0; k < objects["x"].size(); ++k) {
      if (std::hypot(found["x"][i] - objects["x"][k], found["y"][i] - objects["y"][k]) > 20) continue;
      ++counts[objects["bead"][k] == 0 ? "shadows" : found["doublet"][i] == 1 ? "doublets" : "singles"];
    }
  }
  EXPECT_EQ(counts["singles"], 23);
  EXPECT_EQ(counts["doublets"], 3);
  EXPECT_LE(counts["shadows"], 1);
}

TEST_F(RealData, FindSeesABeadInFocusWithOrWithoutARegionSize) {
  for (const char* flag : {"--roi 64", ""}) {
    const Outcome outcome = shell(fmt::format("beadloop find data/sweep/sweep-153.tif {} --out b.csv", flag));
    EXPECT_EQ(outcome.err.find("suit --roi") != std::string::npos, *flag == 0);
    const std::vector<Point> found = read_beads(at("b.csv"));
    ASSERT_EQ(found.size(), 1);
    EXPECT_LT(std::hypot(found[0].x_px - 42, found[0].y_px - 54), 2);
  }
}

/// The samples of a little-endian NumPy file.
std::vector<double> samples_of(const std::string& npy) {
  const std::string type = npy.substr(npy.find("'descr': '") + 11, 2);
  const std::size_t start = npy.find('\n', 10) + 1;
  std::vector<double> samples;
  const auto add_if = [&](const char* name, auto sample) {
    for (std::size_t at = start; type == name && at < npy.size(); at += sizeof sample) {
      npy.copy(reinterpret_cast<char*>(&sample), sizeof sample, at);
      samples.push_back(sample);
    }
  };
  add_if("u1", std::uint8_t{}), add_if("u2", std::uint16_t{}), add_if("i2", std::int16_t{});
  add_if("i4", std::int32_t{}), add_if("f4", float{});
  return samples;
}

// Labels: slow
TEST_F(RealData, OrdinaryFilesGiveTheirStoredSamples) {
  int files = 0;
  for (const auto& entry : std::filesystem::directory_iterator(at("data/formats/expected"))) {
    const std::string name = entry.path().stem();
    must("beadloop filter data/formats/" + name + " out.tif");
    std::vector<double> pixels;
    for (const Image& frame : read_movie(at("out.tif")))
      std::ranges::copy(to_floats(frame.view()), std::back_inserter(pixels));
    std::vector<double> stored = samples_of(read_bytes(entry.path()));
    if (name.starts_with("rgb")) {
      for (std::size_t i = 0; i < stored.size(); i += 3)
        stored[i / 3] = std::round(0.299 * stored[i] + 0.587 * stored[i + 1] + 0.114 * stored[i + 2]);
      stored.resize(stored.size() / 3);
    }
    EXPECT_TRUE(pixels == stored) << name;
    ++files;
  }
  EXPECT_GE(files, 16);
}

TEST_F(RealData, ATethersForceIsWhatItsAuthorFound) {
  must("beadloop force data/tether/tether-3pN.csv --out forces.csv");
  Table forces = parse_table(read("forces.csv"));
  for (const char* column : {"force_pn", "force_allan_pn"})
    EXPECT_THAT(forces[column], testing::ElementsAre(testing::DoubleNear(3, 0.3)));
}

// Labels: slow
TEST_F(RealData, ASweepCalibratedOnAlternateFramesTracksTheRest) {
  const std::vector<Image> sweep = read_movie(at("data/sweep/sweep-024.tif"));
  const std::vector<double> log = read_heights(at("data/sweep/sweep-024-z.csv"));
  std::vector<Image> stack;
  std::vector<Image> movie;
  std::string heights = "z_um\n";
  for (int frame = 50; frame <= 122; ++frame) {
    (frame % 2 == 0 ? stack : movie).push_back(sweep[frame]);
    if (frame % 2 == 0) heights += fmt::format("{}\n", log[frame]);
  }
  write_movie("stack.tif", stack);
  write_movie("movie.tif", movie);
  write("z.csv", heights);
  write("beads.csv", "x,y\n50,50\n");
  for (const int roi : {48, 64, 100}) {
    must(fmt::format("beadloop calibrate stack.tif --z z.csv --beads beads.csv --roi {} --out cal.h5", roi));
    must("beadloop track movie.tif --calibration cal.h5 --out trace.csv");
    Table trace = parse_table(read("trace.csv"));
    ASSERT_EQ(trace["valid"], std::vector<double>(36, 1)) << roi;
    double squares = 0;
    for (int i = 0; i < 36; ++i) squares += std::pow(trace["z_um"][i] - log[51 + 2 * i], 2);
    EXPECT_LT(std::sqrt(squares / 36), 0.020) << roi;
  }
}

// Labels: slow
TEST_F(RealData, WholeSweepsCalibrateWithTheirFaultsNamed) {
  write("beads.csv", "x,y\n50,50\n");
  for (const auto& [name, faults] : std::map<std::string, std::vector<std::string>>{
           {"007", {"did not move as logged"}},
           {"024", {"saturated", "crosses focus", "did not move as logged"}}}) {
    const Outcome outcome = shell(
        fmt::format("beadloop calibrate data/sweep/sweep-{0}.tif --z data/sweep/sweep-{0}-z.csv --beads "
                    "beads.csv --roi 64 --out "
                    "cal.h5 && beadloop track data/sweep/sweep-{0}.tif --calibration cal.h5 --out trace.csv",
                    name));
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    for (const std::string& fault : faults) {
      EXPECT_THAT(outcome.err, testing::HasSubstr(fault));
      EXPECT_THAT(read("cal.h5.html"), testing::HasSubstr(fault));
    }
    Table trace = parse_table(read("trace.csv"));
    // The focus stood still at both ends.
    const auto middle = [](const std::vector<double>& all) {
      return std::span(all).subspan(10, all.size() - 14);
    };
    EXPECT_EQ(std::ranges::count(middle(trace["valid"]), 0), 0);
    // The bead is stuck, while the centre of its rings moves by 2 to 4 px.
    const auto [least, most] = std::ranges::minmax(middle(trace["x_px"]));
    EXPECT_LT(most - least, 0.8);
  }
}

struct Window {
  const char* sweep;
  const char* place;
  int first, end, step;
};

// The frames come in order, and then ten times at random. A bead that was not valid may come back a few
// frames late, because its search is rationed and its return is checked. That is rare, so it is counted over
// all cases.

// Labels: slow
TEST_F(RealData, AWindowOfASweepGivesEachFrameOneHeightOrNone) {
  std::array<int, 2> returning_by_validity{};
  for (const auto& [name, place, first, end, step] : {Window{"153", "43,55", 0, 99, 2},
                                                      {"153", "43,55", 13, 43, 1},
                                                      {"153", "43,55", 66, 88, 2},
                                                      {"024", "50,50", 44, 85, 1},
                                                      {"024", "50,50", 50, 123, 2},
                                                      {"007", "50,50", 22, 51, 1},
                                                      {"007", "50,50", 49, 59, 1}}) {
    SCOPED_TRACE(fmt::format("{} from {}", name, first));
    const std::vector<Image> sweep = read_movie(at(fmt::format("data/sweep/sweep-{}.tif", name)));
    const std::vector<double> log = read_heights(at(fmt::format("data/sweep/sweep-{}-z.csv", name)));
    std::vector<Image> stack;
    std::string heights = "z_um\n";
    for (int frame = first; frame < end; frame += step) {
      stack.push_back(sweep[frame]);
      heights += fmt::format("{}\n", log[frame]);
    }
    std::vector<int> order(11 * sweep.size());
    for (std::size_t i = 0; i < order.size(); ++i) order[i] = static_cast<int>(i % sweep.size());
    std::shuffle(order.begin() + std::ssize(sweep), order.end(), std::mt19937(first));
    std::vector<Image> movie;
    std::ranges::transform(order, std::back_inserter(movie), [&](int frame) { return sweep[frame]; });
    write_movie("stack.tif", stack);
    write_movie("movie.tif", movie);
    write("z.csv", heights);
    write("beads.csv", fmt::format("x,y\n{}\n", place));
    must("beadloop calibrate stack.tif --z z.csv --beads beads.csv --roi 64 --out cal.h5");
    must("beadloop track movie.tif --calibration cal.h5 --out trace.csv");
    const Calibration calibration = read_calibration(at("cal.h5"));
    const double lowest_um = calibration.grid.z_min_um + calibration.models[0].unusable_below_um;
    const double highest_um = calibration.grid.z_max_um - calibration.models[0].unusable_above_um;
    Table trace = parse_table(read("trace.csv"));
    std::map<int, double> first_answers;
    std::array<int, 2> followed_by_validity{};
    for (std::size_t i = 0; i < order.size(); ++i) {
      const int frame = order[i];
      const bool valid = trace["valid"][i] == 1;
      const double z_um = trace["z_um"][i];
      auto& counts = i > 0 && trace["valid"][i - 1] == 1 ? followed_by_validity : returning_by_validity;
      if (log[frame] > lowest_um && log[frame] < highest_um) ++counts.at(valid ? 1 : 0);
      if (!valid) continue;
      EXPECT_TRUE((frame >= first && frame < end) || std::abs(z_um - log[frame]) < 0.3) << frame;
      EXPECT_NEAR(z_um, first_answers.try_emplace(frame, z_um).first->second, 0.2) << frame;
    }
    EXPECT_GT(followed_by_validity[1], 19 * followed_by_validity[0]);
  }
  EXPECT_GT(returning_by_validity[1], 19 * returning_by_validity[0]);
}

TEST_F(RealData, FreeColloidsAreFoundAndFollowed) {
  must("beadloop find data/colloids --roi 24 --out beads.csv");
  must("beadloop track data/colloids --beads beads.csv --roi 24 --out trace.csv");
  EXPECT_EQ(parse_table(read("trace.csv"))["valid"], std::vector<double>(50, 1));
}

}  // namespace
}  // namespace beadloop::test
