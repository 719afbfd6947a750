#include "fuzz/parsers.hpp"

#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <set>
#include <sstream>

#include "beadloop_datagram.h"
#include "calibration/calibrate.hpp"
#include "files/file_names.hpp"
#include "formats/lists.hpp"
#include "formats/peer_tables.hpp"
#include "formats/trace_reader.hpp"
#include "formats/trace_writers.hpp"
#include "host/config.hpp"
#include "host/protocol_file.hpp"
#include "kernels/filterer.hpp"
#include "support/files.hpp"
#include "support/tiff_stack.hpp"

namespace beadloop::test {
namespace {

using namespace std::string_literals;

/// A header may promise more than the file holds, and filling that tells nothing.
bool is_small(const ImageFormat& format) {
  return format.bytes() < 1 << 20;
}

void read_frames(const Path& file, const MovieOptions& options) {
  const auto movie = open_movie(file, options);
  if (!is_small(movie->format())) return;
  Image frame(movie->format());
  for (std::int64_t i = 0; i < std::min<std::int64_t>(movie->frames(), 8); ++i) {
    movie->read(i, frame.pixels());
    std::ignore = movie->stamp();
  }
}

/// A file's name on each line.
void use_names(const std::string& text) {
  std::set<Path> paths;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) paths.emplace(line);
  if (paths.empty()) return;
  std::ignore = numbers_with_gaps(read_names(
      {paths.begin(), paths.end()}, [](const Path& path) { return path.extension() != ".tif"; }, {}));
}

void track_a_blank(const Calibration& calibration, const Method& method) {
  const FramePool pool(ImageFormat::of_depth(40, 36, 8), 1);
  std::array<Position, 1> position;
  make_backend(calibration, pool, {.kind = BackendKind::cpu, .method = method})->track(pool[0], position);
}

/// With checksums that fit, damage reaches the code behind them. The calibration is the HDF5 library's to
/// parse.
std::string with_checksums(std::string bytes) {
  for (std::size_t at = 16; at + 16 <= bytes.size();) {
    std::array<std::uint32_t, 4> header{};
    std::memcpy(header.data(), &bytes[at], sizeof header);
    if (header[3] > bytes.size() - at - 16) break;
    if (header[2] != 1) header[1] = crc32_z(0, reinterpret_cast<const Bytef*>(&bytes[at + 8]), 8 + header[3]);
    std::memcpy(&bytes[at], header.data(), sizeof header);
    at += 16 + (header[3] + 7) / 8 * 8;
  }
  return bytes;
}

/// The stored recording, cut behind its calibration.
const std::array<std::string, 2>& recording_halves() {
  static const std::array<std::string, 2> halves = [] {
    const std::string whole = read_bytes(source_path("tests/samples/recording-v1.beadlog"));
    std::uint32_t bytes = 0;
    std::memcpy(&bytes, &whole[28], sizeof bytes);
    const std::size_t cut = 32 + (bytes + 7) / 8 * 8;
    return std::array{whole.substr(0, cut), whole.substr(cut, 5000)};
  }();
  return halves;
}

void use_trace(const Path& file) {
  const auto quiet = [](double) {};
  const std::unique_ptr<TraceReader> trace = open_trace(file, {100, 0.1}, quiet);
  AtomicFile out("/dev/null");
  const std::unique_ptr<TraceWriter> writer = csv_trace_writer(out, trace->outline);
  trace->for_each_frame(quiet, [&](const TraceFrame& frame) { writer->add(frame); });
}

void use_recording(const Path& file) {
  use_trace(file);
  RecordingReader recording(file);
  const std::optional<Message> frame = recording.next(true);
  if (!frame || !recording.setup().calibration || !is_small(recording.setup().format)) return;
  const FramePool pool(recording.setup().format, 1);
  paste_patches(frame->patches, pool[0]);
  std::vector<Position> positions(recording.setup().beads.size());
  make_tracker(recording.setup(), pool, {.kind = BackendKind::cpu})->track(pool[0], positions);
}

void use_filter(const std::string& spec) {
  const FilterChain chain =
      parse_filters({spec}, [](const std::string&) { return PixelMap{20, 16, std::vector(320, 1.0F)}; });
  const Image image(ImageFormat::of_depth(20, 16, 8));
  const auto filterer = make_filterer(chain, image.view().format, {.threads = 1});
  Image result(filterer->format());
  filterer->apply(image.view(), result.pixels());
}

void use_config(const Path& file, const std::string& text) {
  // A consumer's host would be looked up.
  if (text.find("consumer") != std::string::npos || text.find('\\') != std::string::npos)
    throw InputError("left out");
  track_a_blank({16, {{20, 18}}}, read_config(file).run.backend.method);
}

void use_datagram(const std::string& text) {
  const std::vector<char> bytes(text.begin(), text.end());
  beadloop_record record{};
  unsigned count = 0;
  while (beadloop_decode_record(bytes.data(), bytes.size(), count, &record) != 0) ++count;
  if (count == 0) throw InputError("no record");
}

void use_ring(const Path& file) {
  MonotonicClock clock(0);
  const auto camera = open_ring({.device = file}, {.clock = &clock});
  camera->start();
  std::ignore = to_floats(camera->sample().value_or(ImageView()));
}

void use_tables(const std::vector<RingTable>& tables) {
  track_a_blank(calibrate_from_tables(tables, std::vector<Point>{{20, 18}}, 16), {});
}

std::string packed(auto... values) {
  return (std::string(reinterpret_cast<const char*>(&values), sizeof values) + ...);
}

std::string table_seed(bool as_text) {
  std::string bytes = as_text ? "0 100 200 300 400\n" : packed(1, 5, 10);
  for (int i = 0; i < 50; ++i)
    bytes += as_text ? fmt::format("{}{}", 90 + i * i % 17, i % 5 == 4 ? '\n' : ' ')
                     : packed(0.1F * static_cast<float>(i * i % 17));
  return bytes;
}

enum Parser : std::uint8_t {
  kBeads,
  kHeights,
  kTrace,
  kImage,
  kRaw,
  kQtrk,
  kMagTrack,
  kFilter,
  kFormula,
  kConfig,
  kRecording,
  kDatagram,
  kRing,
  kProtocol,
  kNames,
  kParsers
};

void parse(Parser parser, const Path& file, const std::string& text) {
  switch (parser) {
    case kBeads:
      return void(read_beads(file));
    case kHeights:
      return void(read_heights(file));
    case kTrace:
      return use_trace(file);
    case kImage:
      return read_frames(file, {.channel = text.size() % 2 == 0 ? std::optional(0) : std::nullopt});
    case kRaw:
      return read_frames(file, {.raw = text.substr(0, text.find('\n'))});
    case kQtrk:
      return use_tables(read_qtrk_tables(file, {0.1, 1, 8}));
    case kMagTrack:
      return use_tables({read_magtrack_table(file)});
    case kFilter:
      return use_filter(text);
    case kFormula:
      return track_a_blank(
          {16, {{20, 18}}},
          {.kind = MethodKind::formula, .formula = text, .parameters = {{"a", 1}, {"w", 2}}});
    case kConfig:
      return use_config(file, text);
    case kProtocol:
      return void(parse_protocol("fuzzed", text));
    case kNames:
      return use_names(text);
    case kRecording:
      return use_recording(file);
    case kDatagram:
      return use_datagram(text);
    default:
      return use_ring(file);
  }
}

}  // namespace

bool parse_anything(std::string_view bytes, const Path& scratch_file) {
  if (bytes.empty()) return false;
  const auto parser = static_cast<Parser>(static_cast<unsigned char>(bytes[0]) % kParsers);
  const std::string text(bytes.substr(1));
  std::filesystem::remove(scratch_file);
  std::ofstream(scratch_file) << (parser == kRecording ? with_checksums(recording_halves()[0] + text) : text);
  try {
    parse(parser, scratch_file, text);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

std::vector<std::string> parser_seeds() {
  std::vector<std::string> seeds;
  const auto add = [&](Parser parser, std::initializer_list<std::string> texts) {
    for (const std::string& text : texts) seeds.push_back(static_cast<char>(parser) + text);
  };
  const auto even = [](const std::string& text) { return text.size() % 2 == 0 ? text : text + '\0'; };
  add(kBeads, {"x,y\n1.5,2\n3,4e1\n", "\xEF\xBB\xBF\"X\";\"Y\"\r\n1,5;2,25\r\n", "1\t2\n3\t4\n",
               "POSITION_X,POSITION_Y,TRACK_ID\nX,Y,Track\n(pixel),(pixel),\n1,2,0\n"});
  add(kHeights, {"z_um\n0.1\n0.2\n", "frame;z_um\n0;0,1\n1;0,2\n", "0.1\t0.2\t0.3\n"});
  add(kTrace, {"frame,bead,x_px,y_px,z_um,valid,time_s\n0,0,1,2,3,1,0\n1,0,nan,nan,nan,0,0.01\n"});
  add(kImage,
      {even("P5\n# note\n2 2\n255\nabcdP5 2 2 255 efgh"), even("P2 2 1 1000\n1 999\n"),
       even("P6 1 1 65535\nabcdef"),
       even("P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\nab"),
       even(tiff_stack(6, 1, "ImageJ=1.54f\nimages=6\nchannels=2\nframes=3\n")),
       even(tiff_stack(6, 1, R"({"shape": [2, 3, 1, 40], "axes": "CTYX"})")),
       even(tiff_stack(
           2, 2, "",
           {R"({"ChannelIndex":0,"PositionIndex":3})", R"({"ChannelIndex": "1","PositionIndex":3})"})),
       even(tiff_stack(
           2, 2,
           R"(<?xml version="1.0"?><OME><Image><Pixels DimensionOrder="XYCZT" SizeC="2" SizeZ="1" SizeT="1"><TiffData IFD="0" PlaneCount="2"/></Pixels></Image></OME>)"))});
  add(kImage,
      {"\x93NUMPY\1\0\x3D\0{'descr': '>i2', 'fortran_order': False, 'shape': (2, 1, 2)}\nabcdefgh"s + ' ',
       even("YUV4MPEG2 W2 H2 F25:1 Cmono\nFRAME\nabcdFRAME\nefgh"),
       even(tiff_stack(2, 2, "ImageJ=1.54f\nimages=2\nslices=2\nunit=nm\nspacing=50\n",
                       {R"({"Axes": {"time": 1, "position": "A"}, "ElapsedTime-ms": 2.5, "BitDepth": 7})",
                        R"({"Axes": {"time": 0, "position": "A"}, "ZPositionUm": "3"})"}))});
  add(kNames, {"t_0.5.png\nt_-0.25.png\nt_1.png", "a_MMStack_Pos0.ome.tif\na_MMStack_Pos0_1.ome.tif",
               "c1_t1.bmp\nc1_t2.bmp\nc1_t4.bmp\nb.bmp"});
  add(kRaw, {"2x2:Mono12p:15\nabcdef", "3x1:Mono8\nab"});
  add(kQtrk, {table_seed(false)});
  add(kMagTrack, {table_seed(true)});
  add(kFilter, {"dark:a", "bin:2", "resize:1.5:nearest", "convolve:0,1,0/1,4,1/0,1,0:2",
                "recursive:0.5,-0.4,0.1:right,up", "gaussian:2", "flatten:9", "bandpass:3,20"});
  add(kFormula, {"a * exp(-(x^2 + y^2) / (2 * w^2))", "a * cos(sqrt(x*x + y*y) / w) + abs(-a) + log(w)"});
  add(kConfig,
      {read_text(source_path("examples/instrument.toml")), read_text(source_path("examples/rig.toml")),
       "camera = {driver = 'ring', device = 'a'}\n[method]\nname = 'qi'\niterations = "
       "2\nmin_radius_px = 1\nmax_radius_px = 7\nradial_coverage = 1\nangular_coverage = 1\nband_px "
       "= 4\nradial_weights = [1, 2]\n"});
  add(kProtocol, {read_text(source_path("examples/protocols/force-ramp.toml"))});
  add(kRecording, {recording_halves()[1]});
  add(kDatagram, {"BEAD\1\0\x40\0\x30\0\1"s + std::string(101, '\0')});
  add(kRing, {"BEADRING" + packed(1, 4, 2, 64 << 16 | 8, 4, 2, 8L, 192L) + std::string(160, '\0')});
  return seeds;
}

}  // namespace beadloop::test
