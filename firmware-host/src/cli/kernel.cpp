#include "cli/commands.hpp"
#include "engine/output.hpp"

namespace beadloop {

void add_kernel(CLI::App& root) {
  struct Options {
    int roi_px = 0;
    int bits = 8;
    bool uncalibrated = false;
    bool filtered = false;
    bool angles = false;
    MethodSource method;
    std::string out;
  };
  const auto [app, o] = add_command<Options>(
      root,
      {"kernel", "Write the OpenCL kernel for an offline compiler", "--roi 64 --bits 8 --out tracker.cl"},
      [](const Options& options) {
        Output out(options.out, FileKind::kernel_source, {options.method.config});
        const PixelType pixels =
            options.bits > 16 ? PixelType::f32 : ImageFormat::of_depth(1, 1, options.bits).type;
        out.write(opencl_source(options.roi_px, pixels, !options.uncalibrated, options.filtered,
                                options.method.load(), options.angles));
        out.commit();
      });
  add_setting(app, kRoiSetting, o->roi_px)->required();
  add_setting(app, {"bits", 1, 32, "Bits a pixel; 32 for floats"}, o->bits);
  app->add_flag("--uncalibrated", o->uncalibrated, "For tracking without a calibration");
  app->add_flag("--filtered", o->filtered, "For tracking through any filters, whatever the bits");
  app->add_flag("--angles", o->angles, "For a calibration in which a bead has an angle");
  add_method(app, o->method);
  add_out(app, o->out, "Source file to write");
}

}  // namespace beadloop
