#include "backends/opencl/program.hpp"

#include <fmt/ranges.h>
#include <unistd.h>

#include <array>
#include <boost/algorithm/string.hpp>
#include <boost/crc.hpp>
#include <fstream>
#include <map>
#include <mutex>

#include "backends/gpu/source.hpp"

namespace beadloop::kernels {
namespace {

/// The fit keeps its scratch memory elsewhere, so a kernel that was built ahead of time suits any
/// calibration.
int local_scratch_floats(const Tables& tables) {
  return tables.by_fit() ? 0 : tables.scratch_floats;
}

std::string fingerprint(std::string_view bytes) {
  boost::crc_32_type crc;
  crc.process_bytes(bytes.data(), bytes.size());
  return fmt::format("{:08x}", crc.checksum());
}

cl::Program from_binary(const cl::Context& context, const cl::Device& device, std::string_view bytes) {
  cl::Program program(context, {device}, cl::Program::Binaries{{bytes.begin(), bytes.end()}});
  program.build({device});
  return program;
}

Path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && *cache != '\0') return Path(cache) / "beadloop";
  const char* home = std::getenv("HOME");
  return home == nullptr ? Path() : Path(home) / ".cache/beadloop";
}

/// A cached build starts with its own fingerprint, because a driver may crash on a damaged one.
std::string read_cached(const Path& file) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(file, ignored)) return {};
  const std::string bytes = read_bytes(file);
  return bytes.size() > 8 && bytes.starts_with(fingerprint(bytes.substr(8))) ? bytes.substr(8) : "";
}

/// The cache only saves time, so failing to write it is no error.
void write_cached(const Path& file, const std::vector<unsigned char>& binary) {
  const std::string bytes(binary.begin(), binary.end());
  const Path partial = fmt::format("{}.{}", file.string(), getpid());
  std::error_code ignored;
  std::filesystem::create_directories(file.parent_path(), ignored);
  std::ofstream(partial, std::ios::binary) << fingerprint(bytes) << bytes;
  std::filesystem::rename(partial, file, ignored);
}

/// Why a kernel of the name `theirs` cannot stand in for one of the name `ours`.
std::string mismatch(const std::string& theirs, const std::string& ours) {
  std::vector<std::string> a;
  std::vector<std::string> b;
  boost::split(a, theirs, [](char letter) { return letter == '_'; });
  boost::split(b, ours, [](char letter) { return letter == '_'; });
  if (a.size() != b.size() || a[0] != b[0]) return "it holds no beadloop kernel";
  if (a[1] != b[1]) return "it was made from another version of beadloop";
  constexpr std::array kSettings{"method", "pixel type", "region size"};
  for (std::size_t i = 0; i < kSettings.size(); ++i) {
    if (a[2 + i] != b[2 + i])
      return fmt::format("it was made for the {} {}, not {}", kSettings[i], a[2 + i], b[2 + i]);
  }
  return "it was made for another formula or other radii";
}

}  // namespace

GroupPlan plan_opencl_groups(const Tables& tables, int compute_units, bool in_groups) {
  // The size is part of the source, so it must not depend on the number of beads. The fit has enough work in
  // each pass for a larger group.
  const int size = !in_groups ? 1 : tables.by_fit() && tables.job.roi > 32 ? 128 : 64;
  // Every device has 32 KiB of local memory, of which its driver may take a little.
  constexpr std::size_t kLocalBytes = std::size_t{31} * 1024;
  // OpenCL does not say how many groups run at once. This many keep a compute unit busy.
  constexpr int kGroupsEach = 8;
  return {tables,
          static_cast<int>(tables.beads.size()),
          {.multiprocessors = compute_units,
           .threads_each = kGroupsEach * size,
           .min_group_size = size,
           .max_group_size = size,
           .local_bytes = kLocalBytes - sizeof(float) * (BL_MAX_SUMS + 1) * (size + 1)}};
}

KernelText::KernelText(const Tables& tables, const GroupPlan& plan) {
  const std::string body = kernel_source("backends/opencl/kernel.cl");
  const int roi = tables.job.roi;
  const std::string settings =
      job_definitions(tables) +
      fmt::format(
          "#define BL_ROI {}\n#define BL_METHOD {}\n#define BL_BY_FIT {:d}\n#define BL_GROUP_SIZE {}\n"
          "#define BL_REGION_PITCH {}\n#define BL_REGION_IS_LOCAL {:d}\n#define "
          "BL_SCRATCH_FLOATS {}\n#define BL_HAS_ANGLES {}\n",
          roi, tables.job.method, tables.by_fit(), plan.group_size, region_pitch(tables), plan.room_is_local,
          local_scratch_floats(tables), tables.job.fit.has_angles);
  constexpr std::array kPixels{"u8", "u16", "f32"};
  const bool uncalibrated_fit = tables.job.method == BL_FIT && !tables.by_fit();
  const char* method = uncalibrated_fit ? "fitxy" : kMethodNames[tables.job.method];
  name = fmt::format("bl_{}_{}_{}_{}_{}", fingerprint(body),
                     tables.job.fit.has_angles != 0 ? "fitangle" : method,
                     tables.filters ? "filtered" : kPixels[static_cast<int>(tables.format.type)], roi,
                     fingerprint(settings));
  source = fmt::format("#define BL_KERNEL_NAME {}\n{}{}", name, settings, body);
}

cl::Program build_program(const cl::Context& context, const cl::Device& device, const std::string& name,
                          const std::string& source) {
  const Path folder = cache_folder();
  const Path file = folder / fmt::format("{}-{}.bin", name,
                                         fingerprint(source + device.getInfo<CL_DEVICE_NAME>() +
                                                     device.getInfo<CL_DRIVER_VERSION>()));
  if (const std::string cached = folder.empty() ? "" : read_cached(file); !cached.empty()) {
    try {
      return from_binary(context, device, cached);
    } catch (const cl::Error&) {  // NOLINT(bugprone-empty-catch): the driver has changed, so build afresh.
    }
  }
  const cl::Program program(context, source);
  try {
    program.build({device}, "-cl-std=CL1.2");
  } catch (const cl::BuildError& error) {
    throw std::runtime_error("OpenCL could not build the kernel:\n" + error.getBuildLog().at(0).second);
  }
  if (!folder.empty()) write_cached(file, program.getInfo<CL_PROGRAM_BINARIES>().at(0));
  return program;
}

// XRT refuses a second program while the first lives, and a change to a run makes the new back end first.
std::shared_ptr<const cl::Program> load_binary(const cl::Device& device, const Path& binary) {
  static std::mutex mutex;
  static std::map<std::pair<cl_device_id, std::string>, std::weak_ptr<const cl::Program>> loaded;
  return about_file(binary, [&] {
    const std::string bytes = read_bytes(binary);
    const std::scoped_lock lock(mutex);
    std::weak_ptr<const cl::Program>& known = loaded[{device(), fingerprint(bytes)}];
    std::shared_ptr<const cl::Program> program = known.lock();
    try {
      if (!program)
        known = program = std::make_shared<cl::Program>(from_binary(cl::Context(device), device, bytes));
    } catch (const cl::Error& error) {
      throw InputError("is not a kernel binary for {} (OpenCL code {})", device.getInfo<CL_DEVICE_NAME>(),
                       error.err());
    }
    return program;
  });
}

cl::Kernel kernel_in(const cl::Program& binary, const KernelText& text) {
  if (const std::string names = binary.getInfo<CL_PROGRAM_KERNEL_NAMES>(); names != text.name) {
    throw InputError("{}; write the source again with 'beadloop kernel' and rebuild it",
                     mismatch(names, text.name));
  }
  return {binary, text.name.c_str()};
}

}  // namespace beadloop::kernels

namespace beadloop {

std::string opencl_source(int roi_px, PixelType pixels, bool calibrated, bool filtered, const Method& method,
                          bool angles) {
  kernels::Tables tables({roi_px, {Point{}}}, {roi_px, roi_px, pixels}, method);
  tables.job.z_intervals = calibrated ? 1 : 0;
  tables.job.fit.has_angles = angles && tables.by_fit() ? 1 : 0;
  if (filtered) tables.filters = std::make_shared<kernels::FilterPlan>(FilterChain(), tables.format);
  return kernels::KernelText(tables, kernels::plan_opencl_groups(tables, 1, false)).source;
}

}  // namespace beadloop
