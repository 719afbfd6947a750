#include <deque>

#include "commands.hpp"
#include "console.hpp"
#include "drivers/simulator.hpp"
#include "drivers/tiff_writer.hpp"
#include "formats/lists.hpp"
#include "sim/motion.hpp"
#include "table_files.hpp"

namespace beadloop {

void simulate_command(const SimulateOptions& options) {
  sim::Settings settings = options.scene;
  if (!options.table.empty()) use_measured_table(options.table, settings);
  const sim::Scene scene(settings);
  const Path folder = options.out;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) throw InputError("{}: cannot be made a folder: {}", options.out, error.message());
  AtomicFile beads(folder / "beads.csv");
  AtomicFile heights(folder / "stack-z.csv");
  AtomicFile stack(folder / "stack.tif");
  AtomicFile movie(folder / "movie.tif");
  AtomicFile truth(folder / "truth.csv");

  write_beads(beads, scene.anchors());
  write_heights(heights, sim::stack_heights(options.scene));
  SimulatedMovie stack_frames = SimulatedMovie::stack(scene);
  write_tiff(stack.temporary_path(), stack_frames, progress_of("rendering the stack"));

  truth.write("frame,bead,present,x_px,y_px,z_um,bound_x_px,bound_y_px,bound_z_um\n");
  sim::Motion motion(scene);
  SimulatedMovie movie_frames(scene, options.frames, [&](std::int64_t frame) {
    std::vector<sim::Place> places = motion.next();
    for (std::size_t bead = 0; bead < places.size(); ++bead) {
      const sim::Place& at = places[bead];
      const sim::Place bound = scene.bound(at.z_um, bead);
      truth.print("{},{},{:d},{:.6f},{:.6f},{:.7f},{:.5g},{:.5g},{:.5g}\n", frame, bead, at.present(),
                  at.x_px, at.y_px, at.z_um, bound.x_px, bound.y_px, bound.z_um);
    }
    return places;
  });
  write_tiff(movie.temporary_path(), movie_frames, progress_of("rendering the movie"));

  std::deque<AtomicFile> blanks;
  for (const bool lit : {false, true}) {
    if (settings.gain_noise == 0 && settings.dark_pattern_e == 0) break;
    BlankMovie frames(scene, lit);
    write_tiff(blanks.emplace_back(folder / (lit ? "flat.tif" : "dark.tif")).temporary_path(), frames,
               progress_of("rendering frames with no bead"));
  }

  for (AtomicFile& file : blanks) file.commit();
  for (AtomicFile* file : {&beads, &heights, &stack, &movie, &truth}) file->commit();
  say("wrote {}stack.tif, stack-z.csv, beads.csv, movie.tif and truth.csv to {}; calibrate with --roi {}",
      blanks.empty() ? "" : "dark.tif, flat.tif, ", options.out, options.scene.roi);
}

}  // namespace beadloop
