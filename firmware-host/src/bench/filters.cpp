#include <array>
#include <random>

#include "bench/bench.hpp"
#include "bench/table.hpp"
#include "console.hpp"
#include "core/median.hpp"
#include "kernels/filterer.hpp"
#include "stopping.hpp"

namespace beadloop {
namespace {

constexpr std::array kOneOfEach{"dark:map",
                                "gain:map",
                                "mask:map",
                                "background:map",
                                "bin:2",
                                "resize:0.75",
                                "resize:0.75:nearest",
                                "gaussian5",
                                "laplacian",
                                "convolve:1,2,3,2,1/2,4,6,4,2/1,2,3,2,1",
                                "recursive:0.1,-0.9",
                                "recursive:0.0001,-1.98,0.9801",
                                "recursive:0.992817,-0.00719617,1.29475e-05",
                                "gaussian:2",
                                "gaussian:8",
                                "gaussian:50",
                                "flatten:50",
                                "lowpass:4",
                                "highpass:40",
                                "bandpass:4,40"};

/// Values near 1, of which one in a thousand is 0.
PixelMap random_map(int width, int height) {
  std::minstd_rand random(1);
  PixelMap map{width, height, std::vector<float>(static_cast<std::size_t>(width) * height)};
  for (float& value : map.values)
    value = random() % 1000 == 0 ? 0 : std::uniform_real_distribution(0.9F, 1.1F)(random);
  return map;
}

/// The median over batches that each take long enough to hide the wait for a device.
double seconds_a_frame(Filterer& filterer, double seconds) {
  const auto timed = [&](int runs) {
    const auto start = std::chrono::steady_clock::now();
    filterer.run(runs);
    if (interrupted()) throw std::runtime_error("interrupted while measuring");
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  };
  timed(1);
  const int runs = 1 + static_cast<int>(0.005 / timed(1));
  std::vector<double> times;
  double spent = 0;
  while (spent < seconds) spent += runs * times.emplace_back(timed(runs) / runs);
  return median(times);
}

}  // namespace

void bench_filters(const BenchOptions& options, const std::vector<BackendKind>& kinds) {
  const auto [width, height] = options.image.value_or(std::pair(1936, 1216));
  const PixelMap map = random_map(width, height);
  const FramePool frames(ImageFormat{width, height, PixelType::f32}, 1);
  copy_pixels(view_of(map), frames[0]);
  std::vector<FilterChain> chains;
  if (!options.filters.specs.empty()) chains.push_back(options.filters.load(console()));
  for (const char* spec : kOneOfEach) {
    if (options.filters.specs.empty())
      chains.push_back(parse_filters({spec}, [&](const std::string&) { return PixelMap(map); }));
  }
  const auto padded = [&](const std::string& text) {
    return fmt::format("{:<{}}", text, options.csv ? 1 : 43);
  };
  print_row(options.csv, {"backend", padded("filters")}, {"width", "height", "median_us", "pixels_per_s"});
  for (const BackendKind kind : kinds) {
    for (const FilterChain& chain : chains) {
      const auto filterer =
          make_filterer(chain, frames[0].format,
                        {.kind = kind, .threads = options.threads.value_or(0), .device = options.device});
      filterer->load(frames[0]);
      const double seconds = seconds_a_frame(*filterer, options.seconds / static_cast<double>(chains.size()));
      print_row(options.csv, {filterer->description(), padded(describe(chain))},
                {fixed(width, 0), fixed(height, 0), fixed(1e6 * seconds, 1),
                 fixed(1.0 * width * height / seconds, 0)});
    }
  }
}

}  // namespace beadloop
