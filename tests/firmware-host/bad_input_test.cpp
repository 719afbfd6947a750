#include "host/config.hpp"
#include "support/files.hpp"

namespace beadloop::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Cases = std::vector<std::pair<std::string, std::string>>;

class BadInput : public InFolder {};

TEST_F(BadInput, GetsStatus2ACauseAndLeavesTheOutput) {
  must("beadloop simulate --out . --beads 1 --frames 30 --frames-per-plane 1");
  must("beadloop calibrate stack.tif --z stack-z.csv --beads beads.csv --roi 64 --out cal.h5");
  must("head -c 5000 movie.tif > cut.tif; head -c 3000 cal.h5 > cut.h5; head -n 9 stack-z.csv > short.csv");
  write("outside.csv", "x,y\n40,40\n500,40\n");
  write("blank.pgm", "P5 80 80 255\n" + std::string(6400, 'a'));
  write_movie("blank.tif", std::vector(41, read_movie(at("blank.pgm"))[0]));
  write("out", "precious");
  const std::string before = shell("ls").out;

  const Cases cases{
      {"track nowhere.tif --calibration cal.h5", "nowhere.tif: cannot be read: No such file"},
      {"track cut.tif --calibration cal.h5", "cut.tif: the TIFF file is cut short"},
      {"track beads.csv --calibration cal.h5", "beads.csv: is not a TIFF, Netpbm, PNG or JPEG"},
      {"track movie.tif --calibration cut.h5", "cut.h5: the HDF5 file is cut short"},
      {"track movie.tif --calibration stack.tif", "stack.tif: is not an HDF5 file"},
      {"track movie.tif --beads outside.csv --roi 64",
       "outside.csv: bead 1 at (500, 40) is outside the 96x96 image"},
      {"track movie.tif --beads beads.csv --roi 8", "--roi: must be 16 to 256"},
      {"track movie.tif --beads beads.csv", "--beads requires --roi"},
      {"track movie.tif", "--calibration"},
      {"track movie.tif --calibration cal.h5 --frames 30:40", "selects none of its 30 frames"},
      {"track movie.tif --calibration cal.h5 --frames 7", "--frames must be A:B"},
      {"track movie.tif --calibration cal.h5 --backend gpu", "unknown back end 'gpu'"},
      {"track movie.tif --calibration cal.h5 --backend cuda", "cuda back end is not available"},
      {"track movie.tif --calibration cal.h5 --method guess", "'guess'"},
      {"calibrate stack.tif --z short.csv --beads beads.csv --roi 64",
       "short.csv: has 8 z values, but stack.tif has 41 frames"},
      {"calibrate stack.tif --z beads.csv --beads beads.csv --roi 64",
       "beads.csv: no header line names z_um"},
      {"calibrate stack.tif --z-step 0 --beads beads.csv --roi 64", "and not 0, not 0"},
      {"calibrate stack.tif --z-step 1 --beads beads.csv --roi 128",
       "stack.tif: a region of 128 px does not fit"},
      {"calibrate blank.tif --z-step 1 --beads beads.csv --roi 32", "blank.tif: no bead could be calibrated"},
      {"find blank.pgm --roi 32", "blank.pgm: found no bead"},
      {"find 'ou?' --roi 32", "out: is an input"},
      {"find 'frame*.tif' --roi 32", "frame*.tif: no file matches"},
      {"find movie.tif --roi 32 --channel 1", "movie.tif: has no channel 1, only 0"},
      {"find movie.tif --roi 32 --raw 96x96", "WIDTHxHEIGHT:FORMAT"},
      {"find movie.tif --roi 32 --raw 96x96:u12", "the formats are Mono8"},
      {"find out --roi 32", "out: is an input"},
      {"find movie.tif --roi 32 --rio 32", "--rio"},
  };
  for (const auto& [arguments, cause] : cases) {
    const Outcome outcome = shell("CUDA_VISIBLE_DEVICES= beadloop " + arguments + " --out out");
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_EQ(read("out"), "precious") << arguments;
  }
  EXPECT_EQ(shell("ls").out, before);
  for (const char* arguments : {"", "trak", "demo --fps nan", "run nowhere.toml", "listen 99999",
                                "find movie.tif --roi 64 --out no/folder"}) {
    EXPECT_EQ(shell(std::string("beadloop ") + arguments).status, 2) << arguments;
  }
}

TEST_F(BadInput, AFullDiskIsAFailureThatLeavesTheOutput) {
  must("beadloop simulate --out . --beads 1 --frames 300 --frames-per-plane 1");
  write("out", "precious");
  const Outcome outcome = shell(
      "trap '' XFSZ; ulimit -f 8; beadloop track movie.tif --beads beads.csv --roi 64 --backend cpu --out "
      "out");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("out: File too large"));
  EXPECT_EQ(shell("cat out*").out, "precious");
}

TEST_F(BadInput, AConfigurationIsRefusedWithItsLineAndKey) {
  const Cases cases{
      {"fsp = 100", "line 3: unknown key 'fsp' in [camera]; the keys are driver, fps"},
      {"fps = '100'", "line 3: 'fps' in [camera] must be a number"},
      {"fps = nan", "'fps' in [camera] must be a number"},
      {"fps = = 1", "line 3"},
      {"[traking]", "unknown key 'traking' in the file"},
      {"[simulator]\nbeads = 2.5", "'beads' in [simulator] must be a whole number from 1 to 10000"},
      {"[simulator]\nbeads = true", "'beads' in [simulator] must be a whole number"},
      {"[tracking]\nbeads = 'beads.csv'", "beads and roi go together"},
      {"[tracking]\nbackend = 'gpu'", "unknown back end 'gpu'"},
      {"[consumer]\naddress = '5000'", "write each consumer as [[consumer]]"},
      {"[[consumer]]\nttl = 1", "needs an address"},
      {"[[consumer]]\naddress = '127.0.0.1'", "is not [HOST:]PORT"},
      {"[[consumer]]\naddress = '5000'\nmax_bytes = 64", "from 112 to 1472"},
      {"[output]\naxial_scale = 0", "and not 0"},
      {"[instrument]\ncontour_um = 0", "'contour_um' in [instrument] must be a number from 0.2"},
      {"[data]\nrecord = true", "needs a folder"},
      {"[control]\ntoken_file = 'run.toml'", "16 characters or more"},
      {"[realtime]\ncpus = [4000]", "core 4000"},
  };
  for (const auto& [text, cause] : cases) {
    const Path path = write("run.toml", "[camera]\ndriver = 'simulator'\n" + text);
    EXPECT_THAT(refusal([&] { read_config(path); }), AllOf(HasSubstr("run.toml: "), HasSubstr(cause)));
  }
}

TEST_F(BadInput, ACameraIsRefusedWithTheCause) {
  write("beads.csv", "x,y\n40,40\n");
  write("text", std::string(200, 'x'));
  const Cases cases{{"driver = 'gige'", "the drivers are simulator, genicam, v4l2, ring, replay"},
                    {"driver = 'ring'\ndevice = 'text'", "needs pixel_um"},
                    {"driver = 'ring'\npixel_um = 1\ndevice = 'text'", "text: is not a ring of frames"},
                    {"driver = 'ring'\npixel_um = 1\ndevice = 'text'\ngain = 2", "unknown key 'gain'"},
                    {"driver = 'v4l2'\npixel_um = 1\ndevice = 'text'", "text: is not a V4L2 device"},
                    {"driver = 'replay'\npixel_um = 1", "needs the file to replay"}};
  for (const auto& [text, cause] : cases) {
    write("run.toml", "[tracking]\nbeads = 'beads.csv'\nroi = 32\n[camera]\n" + text);
    const Outcome outcome = shell("beadloop run run.toml");
    EXPECT_EQ(outcome.status, 2) << text;
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  }
}

TEST_F(BadInput, AServiceIsToldWhereItCanWrite) {
  write("run.toml",
        "camera = {driver = 'simulator'}\nsimulator = {beads = 1}\ndata = {folder = '/proc/data'}");
  EXPECT_THAT(shell("STATE_DIRECTORY=/var/lib/beadloop beadloop run run.toml").err,
              HasSubstr("the service can write only under /var/lib/beadloop"));
}

TEST(Config, TheExampleIsValid) {
  const RunSettings config = read_config(source_path("examples/simulator.toml")).run;
  EXPECT_EQ(config.fps, 500);
  EXPECT_EQ(config.simulator.beads, 16);
  EXPECT_EQ(config.consumers.at(1).max_bytes, 548);
}

}  // namespace
}  // namespace beadloop::test
