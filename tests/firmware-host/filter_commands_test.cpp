#include "support/files.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class FilterCommands : public InFolder {
 protected:
  void simulate(const std::string& more) const {
    must("beadloop simulate --out . --beads 2 --frames 30 --roi 48 --frames-per-plane 2 " + more);
  }

  void expect_refused(const std::string& command, const std::string& message) const {
    const Outcome outcome = shell("beadloop " + command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }

  static constexpr const char* kCalibrate =
      "beadloop calibrate stack.tif --z stack-z.csv --beads beads.csv --roi 48 --out cal.h5 ";
};

TEST_F(FilterCommands, FilterWritesEveryFrameAsFloats) {
  write("in.pgm", std::string("P5 4 2 255 \1\2\3\4\5\6\7\10") + "P5 4 2 255 \10\10\10\10\10\10\10\20");
  must("beadloop filter --filter bin:2 --filter convolve:2:0.5 in.pgm out.tif");
  const std::vector<Image> frames = read_movie(at("out.tif"));
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(frames[0].view().format, (ImageFormat{2, 1, PixelType::f32}));
  EXPECT_THAT(to_floats(frames[0].view()), testing::ElementsAre(7.5, 11.5));
  EXPECT_THAT(to_floats(frames[1].view()), testing::ElementsAre(16.5, 20.5));

  expect_refused("filter in.pgm out.tif --filter sharpen", "unknown filter 'sharpen'");
  expect_refused("filter in.pgm out.tif --filter dark:absent.tif", "absent.tif");
  expect_refused("filter in.pgm out.tif --filter dark:out.tif", "out.tif");
  EXPECT_EQ(read_movie(at("out.tif")).size(), 2);
}

// Labels: slow
TEST_F(FilterCommands, ACalibrationCarriesItsChain) {
  simulate("--gain-noise 0.03 --dark-pattern-e 200 --dead-pixels 0.001");
  EXPECT_THAT(shell("beadloop flatfield --dark dark.tif --flat flat.tif --out sensor").err,
              HasSubstr("masked 11 "));
  const std::string chain = "--filter dark:sensor-dark.tif --filter gain:sensor-gain.tif --filter bin:2";
  must("beadloop find movie.tif --roi 48 --out found.csv " + chain);
  EXPECT_THAT(parse_table(read("found.csv"))["x"],
              testing::Pointwise(testing::DoubleNear(4), parse_table(read("beads.csv"))["x"]));
  must(kCalibrate + chain);
  must("beadloop track movie.tif --calibration cal.h5 --out named.csv --backend cpu " + chain);

  const std::string track = "track movie.tif --calibration cal.h5 --out trace.csv --backend cpu ";
  expect_refused(track + "--filter bin:2", "bin:2 stands in place of dark:sensor-dark.tif");
  must("cp dark.tif sensor-gain.tif");
  expect_refused(track + chain, "the pixels of gain:sensor-gain.tif are not those");
  must("rm sensor-*.tif && beadloop " + track);
  EXPECT_EQ(read("trace.csv"), read("named.csv"));
  for (const char* axis : {"x_px", "y_px", "z_um"})
    EXPECT_THAT(parse_table(read("trace.csv"))[axis],
                testing::Pointwise(testing::DoubleNear(0.05), parse_table(read("truth.csv"))[axis]));
}

TEST_F(FilterCommands, ABadFlatFieldIsRefused) {
  simulate("--gain-noise 0.03");
  expect_refused("flatfield --dark flat.tif --flat dark.tif --out sensor", "no brighter");
  write("small.pgm", "P5 1 1 255 \1");
  expect_refused("flatfield --dark small.pgm --flat flat.tif --out sensor", "the dark ones have 1x1");
  write("white.pgm", "P5 1 1 255 \377");
  expect_refused("flatfield --dark small.pgm --flat white.pgm --out sensor", "saturated");
  EXPECT_FALSE(exists(at("sensor-dark.tif")));
}

// Labels: slow
TEST_F(FilterCommands, TheLoopFiltersAsItsConfigurationSays) {
  const std::string head =
      "[camera]\ndriver = 'simulator'\nfps = 100\n[simulator]\nbeads = 1\nframes_per_plane = "
      "2\n[[consumer]]\naddress = '127.0.0.1:9'\n[tracking]\nbackend = 'cpu'\n";
  write("run.toml", head + "filters = ['gaussian:1', 'bin:2']\n");
  EXPECT_THAT(shell("beadloop run run.toml --seconds 0.2").err,
              AllOf(HasSubstr("gaussian:1 bin:2"), HasSubstr("valid 100.00%")));
  expect_refused("run run.toml --filter bin:8", "8 px wide");
  write("run.toml", head + "filters = ['gaussian']\n");
  expect_refused("run run.toml", "run.toml: bad filter");
}

// Labels: slow
TEST_F(FilterCommands, BenchCorrectsASensorLargerThanItCalibrates) {
  Table row =
      bench_table("beadloop bench --round --corrected --backend cpu --beads 30 --roi 32 --seconds 0.5 --csv");
  EXPECT_THAT(row["valid_share"], testing::ElementsAre(1));
  EXPECT_THAT(row["error_ratio"], testing::ElementsAre(testing::Lt(1.3)));
}

TEST_F(FilterCommands, BenchTimesEveryKindOfFilter) {
  const std::string out = shell("beadloop bench --image 40x30 --backend cpu --seconds 0.01 --csv").out;
  for (const char* name :
       {"dark", "gain", "mask", "background", "bin", "resize", "gaussian5", "laplacian", "convolve",
        "recursive", "gaussian:", "flatten", "lowpass", "highpass", "bandpass"})
    EXPECT_THAT(out, HasSubstr(std::string(",\"") + name));
}

}  // namespace
}  // namespace beadloop::test
