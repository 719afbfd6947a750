#include "cameras/genicam_setup.hpp"

#include <algorithm>
#include <array>
#include <mutex>
#include <span>

#include "cameras/link.hpp"
#include "drivers/pixel_codes.hpp"

namespace beadloop {
namespace {

constexpr int kControlPort = 3956;

/// Aravis has one list of interfaces for the whole program.
std::unique_lock<std::mutex> use_interfaces(bool network) {
  static std::mutex mutex;
  std::unique_lock lock(mutex);
  (network ? arv_enable_interface : arv_disable_interface)("GigEVision");
  return lock;
}

/// By a name, Aravis would broadcast on every interface whenever the camera does not answer.
ArvCamera* open_at(GInetAddress* address, const std::string& doing) {
  const Referenced<GSocket> socket(
      checked(doing, g_socket_new, G_SOCKET_FAMILY_IPV4, G_SOCKET_TYPE_DATAGRAM, G_SOCKET_PROTOCOL_UDP));
  checked(doing, g_socket_connect, socket.get(),
          Referenced<GSocketAddress>(g_inet_socket_address_new(address, kControlPort)).get(), nullptr);
  const Referenced<GSocketAddress> local(checked(doing, g_socket_get_local_address, socket.get()));
  const Referenced<ArvDevice> device(checked(
      doing, arv_gv_device_new,
      g_inet_socket_address_get_address(reinterpret_cast<GInetSocketAddress*>(local.get())), address));
  if (arv_gv_device_is_controller(ARV_GV_DEVICE(device.get())) == FALSE)
    throw InputError("{}: another program controls it", doing);
  return checked(doing, arv_camera_new_with_device, device.get());
}

ArvCamera* open_camera(const std::string& name) {
  const std::string doing = name.empty() ? "no GenICam camera can be opened"
                                         : fmt::format("the camera '{}' cannot be opened", name);
  if (const Referenced<GInetAddress> address(g_inet_address_new_from_string(name.c_str())); address)
    return open_at(address.get(), doing);
  const char* wanted = name.empty() ? nullptr : name.c_str();
  if (const auto usb_only = use_interfaces(false); ArvCamera* camera = arv_camera_new(wanted, nullptr))
    return camera;
  const auto with_network = use_interfaces(true);
  return checked(doing, arv_camera_new, wanted);
}

void set_feature(ArvCamera* camera, const std::string& name, const std::string& value) {
  ArvGcNode* node = arv_device_get_feature(arv_camera_get_device(camera), name.c_str());
  if (node == nullptr) throw InputError("the camera has no feature '{}'", name);
  const std::string doing = fmt::format("the camera refuses {}={}", name, value);
  const auto whole = [&] { return static_cast<gint64>(feature_number(name, value, true)); };
  if (ARV_IS_GC_COMMAND(node) != FALSE)
    return checked(doing, arv_camera_execute_command, camera, name.c_str());
  if (ARV_IS_GC_BOOLEAN(node) != FALSE)
    return checked(doing, arv_camera_set_boolean, camera, name.c_str(), whole() != 0 ? TRUE : FALSE);
  if (ARV_IS_GC_ENUMERATION(node) != FALSE) {
    guint count = 0;
    const std::unique_ptr<const char*, decltype(&g_free)> entries(
        checked(doing, arv_camera_dup_available_enumerations_as_strings, camera, name.c_str(), &count),
        g_free);
    std::string choices;
    for (const char* entry : std::span(entries.get(), count)) {
      if (value == entry) return checked(doing, arv_camera_set_string, camera, name.c_str(), entry);
      choices += fmt::format(" {}", entry);
    }
    throw InputError("{}; it offers{}", doing, choices);
  }
  if (ARV_IS_GC_INTEGER(node) != FALSE)
    return checked(doing, arv_camera_set_integer, camera, name.c_str(), whole());
  if (ARV_IS_GC_FLOAT(node) != FALSE)
    return checked(doing, arv_camera_set_float, camera, name.c_str(),
                   static_cast<double>(feature_number(name, value, false)));
  checked(doing, arv_camera_set_string, camera, name.c_str(), value.c_str());
}

/// These functions know each maker's names for a feature, but may clip a value without a word.
struct Dial {
  const char* name;
  decltype(arv_camera_is_gain_available)* available;
  decltype(arv_camera_get_gain)* get;
  decltype(arv_camera_get_gain_bounds)* bounds;
  decltype(arv_camera_set_gain)* set;
};

constexpr std::array kDials{
    Dial{"exposure_us", arv_camera_is_exposure_time_available, arv_camera_get_exposure_time,
         arv_camera_get_exposure_time_bounds, arv_camera_set_exposure_time},
    Dial{"gain", arv_camera_is_gain_available, arv_camera_get_gain, arv_camera_get_gain_bounds,
         arv_camera_set_gain},
    Dial{"fps", arv_camera_is_frame_rate_available, arv_camera_get_frame_rate,
         arv_camera_get_frame_rate_bounds, arv_camera_set_frame_rate}};

// An offset limits the size, so it is 0 while the size changes.
void set_axis(ArvCamera* camera, const char* offset_name, std::optional<int> offset, const char* size_name,
              std::optional<int> size) {
  if (size && arv_camera_is_region_offset_available(camera, nullptr) != FALSE)
    set_feature(camera, offset_name, "0");
  if (size) set_feature(camera, size_name, std::to_string(*size));
  if (offset) set_feature(camera, offset_name, std::to_string(*offset));
}

}  // namespace

std::vector<Knob> genicam_knobs(ArvCamera* camera) {
  std::vector<Knob> knobs;
  for (const Dial& dial : kDials) {
    if (dial.available(camera, nullptr) == FALSE) continue;
    Knob& knob = knobs.emplace_back(Knob{dial.name, dial.get(camera, nullptr)});
    dial.bounds(camera, &knob.lowest, &knob.highest, nullptr);
  }
  return knobs;
}

void turn_genicam(ArvCamera* camera, const std::string& knob, double value) {
  if (knob == "exposure_us" && arv_camera_is_exposure_auto_available(camera, nullptr) != FALSE)
    arv_camera_set_exposure_time_auto(camera, ARV_AUTO_OFF, nullptr);
  if (knob == "gain" && arv_camera_is_gain_auto_available(camera, nullptr) != FALSE)
    arv_camera_set_gain_auto(camera, ARV_AUTO_OFF, nullptr);
  const Dial& dial = *std::ranges::find(kDials, knob, &Dial::name);
  const std::string doing = fmt::format("the camera refuses {} = {:g}", knob, value);
  double lowest = 0;
  double highest = 0;
  checked(doing, dial.bounds, camera, &lowest, &highest);
  if (value < lowest || value > highest)
    throw InputError("{}; it takes {:g} to {:g}", doing, lowest, highest);
  checked(doing, dial.set, camera, value);
}

// In this order, each setting's limits are known when it is made.
Referenced<ArvCamera> set_up_genicam(const CameraSettings& s) {
  Referenced<ArvCamera> owner(open_camera(s.device));
  ArvCamera* camera = owner.get();
  arv_camera_set_range_check_policy(camera, ARV_RANGE_CHECK_POLICY_ENABLE);
  // A program that was killed may have left it running, with its size locked.
  arv_camera_stop_acquisition(camera, nullptr);
  checked("the camera cannot run continuously", arv_camera_set_acquisition_mode, camera,
          ARV_ACQUISITION_MODE_CONTINUOUS);
  if (!s.pixel_format.empty())
    set_feature(camera, "PixelFormat", std::string(pixel_code(s.pixel_format).name));
  set_axis(camera, "OffsetX", s.left, "Width", s.width);
  set_axis(camera, "OffsetY", s.top, "Height", s.height);
  if (s.exposure_us) turn_genicam(camera, "exposure_us", *s.exposure_us);
  if (s.gain) turn_genicam(camera, "gain", *s.gain);
  if (s.fps) turn_genicam(camera, "fps", *s.fps);
  if (s.trigger == "off") {
    checked("the camera refuses to run freely", arv_camera_clear_triggers, camera);
  } else if (!s.trigger.empty()) {
    checked(fmt::format("the camera refuses the trigger '{}'", s.trigger), arv_camera_set_trigger, camera,
            s.trigger.c_str());
  }
  for (const std::string& feature : s.features) {
    const auto [name, value] = split_feature(feature);
    set_feature(camera, name, value);
  }
  return owner;
}

std::vector<FoundCamera> find_genicam_cameras(bool search_network) {
  const auto interfaces = use_interfaces(search_network);
  arv_update_device_list();
  const auto text = [](const char* given) { return given == nullptr ? "" : given; };
  std::vector<FoundCamera> found;
  found.reserve(arv_get_n_devices());
  for (unsigned i = 0; i < arv_get_n_devices(); ++i) {
    found.push_back(
        {"genicam", text(arv_get_device_id(i)),
         fmt::format("{}, at {}", text(arv_get_device_protocol(i)), text(arv_get_device_address(i)))});
  }
  return found;
}

}  // namespace beadloop
