// Labels of all: emulated
#include <hdf5.h>

#include "formats/calibration_file.hpp"
#include "formats/lists.hpp"
#include "formats/trace_writers.hpp"
#include "support/files.hpp"
#include "support/rig.hpp"

namespace beadloop::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class Formats : public InFolder {
 protected:
  Path save(const Calibration& calibration) const {  // NOLINT(modernize-use-nodiscard)
    AtomicFile file(at("cal.h5"));
    write_calibration(file, calibration);
    file.commit();
    return at("cal.h5");
  }
};

TEST_F(Formats, BeadListsAreReadAsPeopleSaveThem) {
  for (const char* text :
       {"x,y\n10.5,20\n30,40.25\n", "\xEF\xBB\xBFx,y\r\n10.5,20\r\n\r\n30,40.25",
        "X;Y\n10,5;20\n30;40,25\n;\n",
        "Beads of 3 May\n\n\"y\", \"name\", \"x\"\n20, \"a, b\", 10.5\n40.25, c, 3e1\n",
        "# x\ty\r+10.5\t20\r30\t40.25\r", " ,X,Y\n1,10.5,20\n2,30,40.25,,\n", "10.5,20\n30,40.25\n",
        "10.5\t20\n30\t40.25\n", "Beads of 3 May\n\n10,5;20\n30;40,25\n", "  10,5   20\n  30   40,25\n",
        "# x y\n1.05e+01 2.0e+01\n3.0e+01 4.025e+01\n", "x y of the beads\nX (px)|Y (px)\n10.5|20\n30|40.25",
        " \tLabel\tArea\tXM\tYM\n1\ta b.tif\t7\t10.5\t20\n2\ta b.tif\t7\t30\t40.25\n",
        "x,y\n\"10,5\",20\n30,\"40,25\"\n"}) {
    const std::vector<Point> beads = read_beads(write("beads.csv", text));
    ASSERT_EQ(beads.size(), 2) << text;
    EXPECT_EQ(std::tie(beads[0].x_px, beads[0].y_px, beads[1].x_px, beads[1].y_px),
              std::tuple(10.5, 20, 30, 40.25))
        << text;
  }
}

TEST_F(Formats, BadListsAreRefusedWithTheLineAndCause) {
  for (const auto& [text, cause] :
       std::map<std::string, std::string>{{"", "no header line names x,y"},
                                          {"1,10,20\n", "line 1 has 3 numbers"},
                                          {"x_um,y_um\n1,2\n", "may name other columns or units"},
                                          {"10,20\nten,20\n", "line 2: x is 'ten'"},
                                          {"x,y\n", "no rows"},
                                          {"x,y,x\n1,2,3\n", "'x' twice"},
                                          {"x,y\n1,2\n3\n", "line 3: y is ''"},
                                          {"x,y\n# a note\n#N/A,2\n", "line 3: x is '#N/A'"},
                                          {"x,y\n1,nan\n", "line 2: y is 'nan'"},
                                          {"x,y\n12px,2\n", "line 2: x is '12px'"},
                                          {"x,y\n10,5,20,5\n", "decimal commas"},
                                          {std::string("x\0,\0y\0", 6), "not UTF-8"}}) {
    const Path path = write("beads.csv", text);
    EXPECT_THAT(refusal([&] { read_beads(path); }), AllOf(HasSubstr("beads.csv"), HasSubstr(cause)));
  }
}

TEST_F(Formats, HeightListsAreReadAsPeopleSaveThemOrRefusedAsAmbiguous) {
  for (const char* text : {"z_um\n0.25\n0.5\n", "Z (\u00B5m)\r\n0,25\r\n0,5\r\n", "0.25\n0.5", "0,25\n0,5\n",
                           "frame;z [nm]\n0;250\n1;500\n", "Stack 3\n\nz_um,,\n0.25,,\n,,\n0.5,,\n",
                           "# z_um\n2.5e-01\n5e-01\n"}) {
    EXPECT_THAT(read_heights(write("z.csv", text)), testing::ElementsAre(0.25, 0.5)) << text;
  }
  EXPECT_THAT(refusal([&] { read_heights(write("z.csv", "z\n250\n500\n")); }),
              HasSubstr("other columns or units"));
  EXPECT_THAT(refusal([&] { read_heights(write("z.csv", "0,5\n1,6\n2,7\n")); }),
              HasSubstr("may be decimal marks"));
}

TEST_F(Formats, AnOutputAppearsOnlyWhenCommitted) {
  write("real.csv", "old");
  must("ln -s real.csv out.csv");
  AtomicFile(at("out.csv")).write("abandoned");
  EXPECT_EQ(shell("ls").out, "out.csv\nreal.csv\n");
  AtomicFile file(at("out.csv"));
  file.write("new");
  EXPECT_EQ(read("real.csv"), "old");
  file.commit();
  EXPECT_EQ(read("real.csv"), "new");
}

TEST_F(Formats, ATraceHasNanForWhatIsUnknown) {
  AtomicFile file(at("trace.csv"));
  TraceFrame frame{.report = {.frame = 5}, .time_s = 0.1};
  frame.fill(RunSetup::of({.beads = {{}, {}}}, {}, 0.1),
             std::vector<Position>{{1.5, 2, 3, 0.25, 0.5, 0.125, 1, 17}, {}}, {});
  csv_trace_writer(file, {}, {.exported = false})->add(frame);
  file.commit();
  EXPECT_EQ(
      read("trace.csv"),
      "frame,bead,x_px,y_px,z_um,sigma_x_px,sigma_y_px,sigma_z_um,misfit,valid,status,time_s,x_um,y_um\n"
      "5,0,1.500000,2.000000,3.0000000,0.25,0.5,0.125,1,1,17,0.100000000,0.1500000,0.2000000\n"
      "5,1,nan,nan,nan,nan,nan,nan,nan,0,2,0.100000000,nan,nan\n");
}

TEST_F(Formats, ACalibrationComesBackWhole) {
  Calibration saved = Rig(quick(3)).calibration;
  saved.models[1] = {.failure = "it was not there"};
  BeadModel& intricate = saved.models[2];
  intricate.angular.assign(4 * saved.grid.coefficients(), 0.5F);
  intricate.backdrop.assign(std::size_t{64} * 64, 1.25F);
  intricate.centre_px.assign(2 * static_cast<std::size_t>(saved.grid.z_intervals + 1), -1);
  const auto pixels = static_cast<std::size_t>(image_side(64)) * image_side(64);
  intricate.image = {5, 0.25F, std::vector<std::int16_t>(8 * pixels, -7)};
  intricate.neighbours = {{30, -20.5F, {4, 0.5F, std::vector<std::int16_t>(7 * pixels, 9)}}};
  intricate.gains.assign(pixels, 0.75F);
  intricate.turning = {{5, 0.125F, std::vector<std::int16_t>(8 * pixels, 3)},
                       intricate.centre_px,
                       1.5F,
                       -2,
                       {1, 2, 3, 4},
                       1.25F,
                       0.01F,
                       0.05F,
                       true};
  intricate.unusable_above_um = 0.25F;
  intricate.warnings = "one\ntwo\n";
  const Calibration loaded = read_calibration(save(saved));
  EXPECT_EQ(loaded.roi_px, saved.roi_px);
  EXPECT_EQ(loaded.id, saved.id);
  EXPECT_TRUE(loaded.grid == saved.grid);
  EXPECT_TRUE(loaded.models == saved.models);
  EXPECT_EQ(loaded.beads[2].y_px, saved.beads[2].y_px);
}

TEST_F(Formats, ADamagedOrNewerCalibrationIsRefused) {
  const Path path = save(Rig(quick(3)).calibration);
  std::string bytes = read("cal.h5");
  EXPECT_THAT(refusal([&] { read_calibration(write("cut.h5", bytes.substr(0, 9000))); }),
              HasSubstr("cut short"));
  EXPECT_THAT(refusal([&] { read_calibration(write("text.h5", "x,y\n")); }), HasSubstr("not an HDF5 file"));
  bytes[bytes.size() / 2] ^= 1;
  EXPECT_THAT(refusal([&] { read_calibration(write("flipped.h5", bytes)); }),
              HasSubstr("'intensity' is damaged"));

  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
  const hid_t version = H5Aopen(file, "version", H5P_DEFAULT);
  const int later = 99;
  H5Awrite(version, H5T_NATIVE_INT, &later);
  H5Aclose(version);
  H5Fclose(file);
  EXPECT_THAT(refusal([&] { read_calibration(path); }), HasSubstr("format version 99"));
}

// Every later release must pass this with the same two files.
TEST_F(Formats, AStoredVersion1CalibrationStillTracks) {
  const Calibration calibration = read_calibration(source_path("tests/samples/calibration-v1.h5"));
  const Image image = read_movie(source_path("tests/samples/bead.tif"))[0];
  EXPECT_TRUE(is_at(Tracker(calibration, image.view().format, {BackendKind::cpu}).track(image.view())[0],
                    {17.139505, 18.109243, 1.8319338}));
}

// And this. The bead has angular terms, a backdrop and a centre that moves.
TEST_F(Formats, AStoredVersion2CalibrationStillTracks) {
  const Calibration calibration = read_calibration(source_path("tests/samples/calibration-v2.h5"));
  const BeadModel& model = calibration.models[0];
  EXPECT_FALSE(model.angular.empty() || model.backdrop.empty() || model.centre_px.empty());
  const Image image = read_movie(source_path("tests/samples/lopsided-bead.tif"))[0];
  EXPECT_TRUE(is_at(Tracker(calibration, image.view().format, {BackendKind::cpu}).track(image.view())[0],
                    {18.301332, 17.418140, 1.7549948}));
}

TEST_F(Formats, AStoredVersion3CalibrationStillTracks) {
  const Calibration calibration = read_calibration(source_path("tests/samples/calibration-v3.h5"));
  EXPECT_EQ(describe(calibration.filters), "dark:s-dark.tif gain:s-gain.tif");
  const Image image = read_movie(source_path("tests/samples/patterned-bead.tif"))[0];
  EXPECT_TRUE(is_at(Tracker(calibration, image.view().format, {BackendKind::cpu}).track(image.view())[0],
                    {16.584471, 18.333358, 1.8319338}));
}

// A lopsided bead has no one centre, so this is where the first release of the format put it.
TEST_F(Formats, AStoredVersion4CalibrationStillTracks) {
  const Calibration calibration = read_calibration(source_path("tests/samples/calibration-v4.h5"));
  const BeadModel& model = calibration.models[0];
  EXPECT_FALSE(model.image.empty() || model.gains.empty() || model.neighbours.empty());
  const Image image = read_movie(source_path("tests/samples/crowded-bead.tif"))[0];
  const Position position =
      Tracker(calibration, image.view().format, {BackendKind::cpu}).track(image.view())[0];
  EXPECT_TRUE(is_at(position, {22.574950, 24.316788, 1.7941753}));
  EXPECT_EQ(position.status, status::kValid | status::kCrowded);
}

TEST_F(Formats, AStoredVersion5CalibrationStillTracks) {
  const Calibration calibration = read_calibration(source_path("tests/samples/calibration-v5.h5"));
  const Image image = read_movie(source_path("tests/samples/turned-bead.tif"))[0];
  const Position position =
      Tracker(calibration, image.view().format, {BackendKind::cpu}).track(image.view())[0];
  EXPECT_TRUE(is_at(position, {23.306015, 24.042008, 1.7807381}));
  EXPECT_NEAR(position.angle_rad, 0.144948, 6 * position.sigma_angle_rad);
}

}  // namespace
}  // namespace beadloop::test
