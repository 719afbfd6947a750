#include "engine/output.hpp"

#include "engine/analysing.hpp"
#include "engine/calibrating.hpp"
#include "engine/exporting.hpp"
#include "engine/filtering.hpp"
#include "engine/finding.hpp"
#include "engine/live/grabbing.hpp"
#include "engine/simulating.hpp"
#include "engine/tracking.hpp"
#include "support/files.hpp"

namespace beadloop::test {
namespace {

using Outputs = InFolder;
using testing::HasSubstr;

const sim::Settings kSmall{
    .beads = 1, .roi = 24, .pixel_um = 0.4, .z_min_um = 4, .z_max_um = 6, .frames_per_plane = 2};

TEST_F(Outputs, EachJobReplacesItsOwnResultAndNoOtherFile) {
  const FrontEnd user;
  simulate_files({.scene = kSmall, .frames = 40, .out = at("scene")}, user);
  const MovieSource movie{at("scene/movie.tif")};
  const BeadSource beads{.beads = at("scene/beads.csv"), .roi_px = 24};
  const std::string recording = source_path("tests/samples/recording-v1.beadlog");
  using Job = std::function<void(const std::string& out)>;
  const std::vector<std::pair<std::string, Job>> jobs{
      {"beads.csv", [&](auto& out) { find_in_file({movie, 24, {}, out}, user); }},
      {"cal.h5",
       [&](auto& out) {
         calibrate_file({{at("scene/stack.tif")}, at("scene/stack-z.csv"), {}, {}, beads, out, "/dev/null"},
                        user);
       }},
      {"bounds.csv",
       [&](auto& out) {
         write_bounds({.calibration = source_path("tests/samples/calibration-v4.h5"), .out = out});
       }},
      {"trace.csv",
       [&](auto& out) {
         track_file({.movie = movie, .source = beads, .backend = {"cpu"}, .out = out}, user);
       }},
      {"allan.csv", [&](auto& out) { analyse(Analysis::allan, {{recording}, out}, user); }},
      {"report.html", [&](auto& out) { analyse(Analysis::report, {{recording}, "", out}, user); }},
      {"run.h5", [&](auto& out) { export_trace({{recording}, "hdf5", out}, user); }},
      {"run.txt", [&](auto& out) { export_trace({{recording}, "qtrk", out}, user); }},
      {"smooth.tif", [&](auto& out) { filter_file({movie, {{"bin:2"}}, {"cpu"}, out}, user); }},
      {"grabbed.tif",
       [&](auto& out) { grab_frames({.driver = Driver::replay, .replay = movie}, 1, out, user); }}};
  write("run.toml", "[camera]\n");
  write("notes.txt", "bead 3 is stuck");
  write("own.csv", "day,force\n1,2\n");
  write("picture.png", std::string("\x89PNG\r\n\x1a\n\0\0", 10));
  write_movie("stack.tif", read_movie(movie.path));
  std::filesystem::copy(recording, at("run.beadlog"));
  std::vector<std::string> files{"run.toml",  "own.csv",     "picture.png",
                                 "stack.tif", "run.beadlog", "scene/truth.csv"};
  for (const auto& [name, job] : jobs) {
    job(at(files.emplace_back(name)));
    job(at(name));
    if (!name.ends_with(".txt")) {
      EXPECT_THAT(refusal([&, work = job] { work(at("notes.txt")); }), HasSubstr("never overwritten"))
          << name;
    }
  }
  for (const auto& [own, job] : jobs) {
    for (const std::string& name : files) {
      // Under such a name, a trace is written as HDF5.
      if (name == own || (own == "trace.csv" && name == "run.h5")) continue;
      const std::string before = read(name);
      EXPECT_THAT(refusal([&, work = job] { work(at(name)); }), HasSubstr("never overwritten"))
          << own << " " << name;
      EXPECT_EQ(read(name), before);
    }
  }
}

TEST_F(Outputs, ASimulationReplacesOnlyAnEarlierOne) {
  const auto simulate = [&] { simulate_files({.scene = kSmall, .frames = 2, .out = at(".")}, {}); };
  write("beads.csv", "x,y\n1,2\n");
  EXPECT_THAT(refusal(simulate), HasSubstr("beads.csv: is not from a simulation"));
  std::filesystem::remove(at("beads.csv"));
  simulate();
  simulate();
  write_movie("stack.tif", read_movie(at("movie.tif")));
  EXPECT_THAT(refusal(simulate), HasSubstr("stack.tif: is another movie"));
}

}  // namespace
}  // namespace beadloop::test
