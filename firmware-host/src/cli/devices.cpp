#include "cli/commands.hpp"
#include "drivers/v4l2.hpp"

namespace beadloop {
namespace {

void print_devices(bool search_network) {
  fmt::print("back ends\n");
  for (const Device& device : list_devices()) {
    fmt::print("  {:<10} {}{}\n", device.backend,
               device.available ? "" : "not available: ", device.description);
  }
  fmt::print("cameras\n  {:<10} always available\n", "simulator");
  for (const std::vector<FoundCamera>& cameras :
       {find_genicam_cameras(search_network), find_v4l2_cameras()}) {
    for (const FoundCamera& camera : cameras)
      fmt::print("  {:<10} {}: {}\n", camera.driver, camera.device, camera.description);
  }
  if (!search_network) fmt::print("GigE Vision cameras are listed only with --network\n");
}

}  // namespace

void add_devices(CLI::App& root) {
  const auto [app, network] =
      add_command<bool>(root, {"devices", "List back ends and cameras", "--network"}, print_devices);
  app->add_flag("--network", *network, "Also ask for GigE Vision cameras, by a broadcast on every interface");
}

}  // namespace beadloop
