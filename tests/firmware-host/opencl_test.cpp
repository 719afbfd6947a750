// Choosing a device, the cache of builds, and the path that an FPGA's offline compiler takes.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_ENABLE_EXCEPTIONS
#include <CL/opencl.hpp>

#include <csignal>
#include <numbers>

#include "support/files.hpp"
#include "support/network.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

class OpenCl : public InFolder {
 protected:
  void SetUp() override {
    const std::string devices = shell("beadloop devices").out;
    const std::size_t first = devices.find("device 0: ");
    if (first == std::string::npos) GTEST_SKIP() << "there is no opencl device";
    device_name = devices.substr(first + 10, devices.find('\n', first) - first - 10);
    must(
        "beadloop simulate --out . --beads 3 --frames 20 --roi 24 --bead-radius-um 0.5 --z-min-um 1 "
        "--z-max-um 2 --wander-px 0.5");
    must("beadloop calibrate stack.tif --z stack-z.csv --beads beads.csv --roi 24 --out cal.h5");
  }

  [[nodiscard]] Outcome track(const std::string& more, const std::string& environment = "") const {
    return shell(environment +
                 " beadloop track movie.tif --calibration cal.h5 --backend opencl --out trace.csv " + more);
  }

  /// Stands in for a vendor's compiler: it gets the source and nothing else.
  void compile(const std::string& source, const std::string& binary) const {
    // Khronos's loader cuts this list short in place, which would hide drivers from the programs run next.
    if (const char* drivers = std::getenv("OCL_ICD_FILENAMES")) {
      const std::string whole = drivers;
      cl::Platform::getDefault();
      setenv("OCL_ICD_FILENAMES", whole.c_str(), 1);
    }
    std::vector<cl::Platform> platforms;
    cl::Platform::get(&platforms);
    for (const cl::Platform& platform : platforms) {
      std::vector<cl::Device> devices;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
      if (devices.empty() || devices[0].getInfo<CL_DEVICE_NAME>() != device_name) continue;
      const cl::Context context(devices.front());
      const cl::Program program(context, source);
      program.build();
      const std::vector<unsigned char> bytes = program.getInfo<CL_PROGRAM_BINARIES>()[0];
      write(binary, {bytes.begin(), bytes.end()});
    }
  }

  std::string device_name;
};

// Labels: extended
TEST_F(OpenCl, AnOfflineBuildTracksAndAnyOtherIsRefused) {
  must("beadloop kernel --roi 24 --out kernel.cl");
  std::string source = read("kernel.cl");
  compile(source, "kernel.bin");
  const Outcome offline = track("--kernel-binary kernel.bin");
  ASSERT_THAT(offline.err, HasSubstr("tracked 20 frames"));
  ASSERT_EQ(offline.status, 0);
  must("beadloop track movie.tif --calibration cal.h5 --backend cpu --out cpu.csv");
  for (const char* axis : {"x_px", "y_px", "z_um"}) {
    EXPECT_THAT(parse_table(read("trace.csv"))[axis],
                testing::Pointwise(testing::DoubleNear(1e-3), parse_table(read("cpu.csv"))[axis]));
  }

  const auto expect_refused = [&](const std::string& more, const std::string& cause) {
    const Outcome outcome = track(more);
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
  };
  expect_refused("--kernel-binary kernel.bin --method qi",
                 "kernel.bin: it was made for the method fit, not qi");
  expect_refused("--kernel-binary beads.csv", "beads.csv: is not a kernel binary");
  compile("__kernel void other() {}", "other.bin");
  expect_refused("--kernel-binary other.bin", "holds no beadloop kernel");
  source.replace(source.find("bl_") + 3, 8, "00000000");
  compile(source, "old.bin");
  expect_refused("--kernel-binary old.bin", "another version of beadloop");
  must("beadloop calibrate stack.tif --z stack-z.csv --beads beads.csv --roi 20 --out cal.h5");
  expect_refused("--kernel-binary kernel.bin", "made for the region size 24, not 20");
}

// Labels: slow
TEST_F(OpenCl, ARunFromARingStartsAndChangesUnderTheRulesOfAnFpga) {
  must("beadloop kernel --roi 48 --uncalibrated --out kernel.cl");
  compile(read("kernel.cl"), "kernel.bin");
  const Consumer consumer;
  write("run.toml", fmt::format(R"(camera = {{driver = 'ring', device = 'ring', pixel_um = 1}}
tracking = {{roi = 48, backend = 'opencl', kernel_binary = 'kernel.bin'}}
control = {{address = '0'}}
realtime = {{priority = 0, lock_memory = false}}
consumer = [{{address = '{}'}}])",
                                consumer.address()));
  const Background producer(*this, "exec ring-producer ring 100");
  ASSERT_TRUE(eventually([&] { return read("ring").starts_with("BEADRING"); }));
  Background run(*this, "LD_PRELOAD=" XRT_RULES " exec beadloop run run.toml");
  const std::string address = run.says_after("control is at ");
  // The second bead makes a second back end while the first still tracks.
  for (const char* place : {R"("x_px": 48, "y_px": 48)", R"("x_px": 5, "y_px": 5)"}) {
    must(fmt::format(
        R"(curl -sSf --noproxy '*' -H 'Content-Type: application/json' -d '{{"beads": [{{{}}}]}}' {}api/beads)",
        place, address));
    ASSERT_TRUE(consumer.hears(20)) << run.said();
  }
  std::vector<Datagram> datagrams = consumer.datagrams();
  std::erase_if(datagrams, [](const Datagram& datagram) { return datagram.records.size() != 2; });
  ASSERT_FALSE(datagrams.empty());
  const double angle = 2 * std::numbers::pi * static_cast<double>(datagrams.back().header.frame % 64) / 64;
  EXPECT_NEAR(datagrams.back().records[0].x_um, 48 + 4 * std::cos(angle), 0.05);
  EXPECT_THAT(run.end(SIGINT).err, testing::Not(HasSubstr("taken over")));
}

// Labels: extended
TEST_F(OpenCl, ADeviceIsChosenByIndexOrName) {
  EXPECT_THAT(track("--device 0").err, HasSubstr(device_name));
  EXPECT_THAT(track("--device '" + device_name.substr(1, 6) + "'").err, HasSubstr("tracked 20 frames"));
  const Outcome outcome = track("--device abacus");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("no OpenCL device matches 'abacus'; the devices are 0: " + device_name));
  EXPECT_THAT(track("", "env -u OCL_ICD_FILENAMES OCL_ICD_VENDORS=$PWD").err,
              HasSubstr("the opencl back end is not available"));
}

// Labels: extended
TEST_F(OpenCl, ABuildIsCachedAndADamagedOneIsReplaced) {
  const std::string cache = "XDG_CACHE_HOME=$PWD/cache";
  ASSERT_EQ(track("", cache).status, 0);
  const std::string first = shell("ls -i cache/beadloop").out;
  EXPECT_THAT(first, HasSubstr("_fit_u8_24_"));
  ASSERT_EQ(track("", cache).status, 0);
  EXPECT_EQ(shell("ls -i cache/beadloop").out, first);
  must("truncate -s 500 cache/beadloop/*");
  ASSERT_EQ(track("", cache).status, 0);
  EXPECT_GT(std::stoi(shell("cat cache/beadloop/* | wc -c").out), 500);
}

}  // namespace
}  // namespace beadloop::test
