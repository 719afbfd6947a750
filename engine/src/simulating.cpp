#include "engine/simulating.hpp"

#include <deque>

#include "engine/output.hpp"
#include "engine/table_files.hpp"
#include "formats/lists.hpp"
#include "sim/motion.hpp"

namespace beadloop {

SimulatedMovie movie_with_truth(const sim::Scene& scene, std::int64_t frames, TruthFn truth) {
  check_setting(kMovieFramesSetting, frames);
  return {scene, frames,
          [&scene, motion = sim::Motion(scene), truth = std::move(truth)](std::int64_t frame) mutable {
            std::vector<sim::Place> places = motion.next();
            for (std::size_t bead = 0; bead < places.size(); ++bead)
              truth(frame, bead, places[bead], scene.bound(places[bead].z_um, bead));
            return places;
          }};
}

void simulate_files(const SimulateJob& job, const FrontEnd& user) {
  sim::Settings settings = job.scene;
  if (!job.table.empty()) use_measured_table(job.table, settings);
  const sim::Scene scene(settings);
  const Path folder = job.out;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError("{}: cannot be made a folder: {}", job.out, error.message());

  // Users give their own lists and stacks these very names, so only an earlier simulation is replaced.
  const bool holds_a_simulation = is_of_kind(folder / "truth.csv", FileKind::truth);
  std::deque<Output> files;
  const auto open = [&](const char* name, FileKind kind) -> Output& {
    if (!holds_a_simulation && exists(folder / name))
      throw InputError("{}: is not from a simulation, so it is never overwritten; give another folder",
                       (folder / name).string());
    return files.emplace_back(folder / name, kind, std::vector<Path>{job.table});
  };
  Output& beads = open("beads.csv", FileKind::bead_list);
  Output& heights = open("stack-z.csv", FileKind::heights);
  const Output& stack = open("stack.tif", FileKind::simulated_movie);
  const Output& movie = open("movie.tif", FileKind::simulated_movie);
  Output& truth = open("truth.csv", FileKind::truth);
  const bool has_blanks = settings.gain_noise > 0 || settings.dark_pattern_e > 0;
  for (const bool lit : {false, true}) {
    if (!has_blanks) break;
    BlankMovie frames(scene, lit);
    open(lit ? "flat.tif" : "dark.tif", FileKind::simulated_movie)
        .write_movie(frames, user.progress_of("rendering frames with no bead"));
  }

  write_beads(beads, scene.anchors());
  write_heights(heights, sim::stack_heights(settings));
  SimulatedMovie stack_frames = SimulatedMovie::stack(scene);
  stack.write_movie(stack_frames, user.progress_of("rendering the stack"));

  const bool turns = sim::turns(settings);
  if (turns) {
    SimulatedMovie turn = SimulatedMovie::turn(scene);
    open("turn.tif", FileKind::simulated_movie).write_movie(turn, user.progress_of("rendering the turn"));
  }

  truth.print("frame,bead,present,x_px,y_px,z_um,bound_x_px,bound_y_px,bound_z_um{}\n",
              turns ? ",angle_rad,bound_angle_rad" : "");
  SimulatedMovie movie_frames = movie_with_truth(
      scene, job.frames,
      [&](std::int64_t frame, std::size_t bead, const sim::Place& at, const sim::Place& bound) {
        truth.print("{},{},{:d},{:.6f},{:.6f},{:.7f},{:.5g},{:.5g},{:.5g}{}\n", frame, bead, at.present(),
                    at.x_px, at.y_px, at.z_um, bound.x_px, bound.y_px, bound.z_um,
                    turns ? fmt::format(",{:.6f},{:.5g}", at.angle_rad, bound.angle_rad) : "");
      });
  movie.write_movie(movie_frames, user.progress_of("rendering the movie"));

  for (Output& file : files) file.commit();
  user.tell(fmt::format(
      "wrote {}{}stack.tif, stack-z.csv, beads.csv, movie.tif and truth.csv to {}; calibrate with --roi {}",
      has_blanks ? "dark.tif, flat.tif, " : "", turns ? "turn.tif, " : "", job.out, settings.roi));
}

}  // namespace beadloop
