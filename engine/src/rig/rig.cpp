#include "engine/rig/rig.hpp"

#include <algorithm>
#include <set>

#include "drivers/instrument.hpp"

namespace beadloop {
namespace {

// Each takes a thread and three channels.
constexpr std::size_t kMostAxes = 12;

std::array<std::string, 3> channels_of(const std::string& axis) {
  return {axis, axis + "_target", axis + "_measured"};
}

/// Where the device has names for its axes, an axis's own is the default.
AxisDeviceSettings device_of(const AxisSettings& axis) {
  AxisDeviceSettings device = axis.device;
  if (device.channel.empty() && (device.driver == "udp" || device.driver == "instrument"))
    device.channel = axis.name;
  return device;
}

void check_axis(const AxisSettings& axis) {
  if (axis.name.empty()) throw InputError("'name' is needed");
  for (const std::string& channel : channels_of(axis.name)) check_channel_name(channel);
  if (!axis.device.min || !axis.device.max)
    throw InputError("'min' and 'max' are needed, since a wrong move can break the sample or the objective");
  if (axis.min() >= axis.max()) throw InputError("'min' must be below 'max'");
  if (!std::set<std::string>{"", "focus", "magnet", "turns"}.contains(axis.role))
    throw InputError("'role' must be focus, magnet or turns");
  if (axis.device.driver != "instrument") AxisDrivers().open(device_of(axis));
}

std::shared_ptr<AxisDevice> instrument_axis(InstrumentMovie* instrument, const std::string& name) {
  if (instrument == nullptr)
    throw InputError("an axis with the driver 'instrument' needs that [camera] driver");
  for (const ServedAxis& axis : instrument->axes()) {
    if (axis.name == name) return axis.device;
  }
  throw InputError("the instrument has no axis '{}'; set 'channel' to piezo_um, magnet_mm or turns", name);
}

}  // namespace

void check_axes(const std::vector<AxisSettings>& axes) {
  if (axes.size() > kMostAxes) throw InputError("there may be at most {} axes", kMostAxes);
  std::set<std::string> taken;
  for (const AxisSettings& axis : axes) {
    about_file(fmt::format("[[axis]] {}", axis.name), [&] {
      check_axis(axis);
      const AxisDeviceSettings device = device_of(axis);
      for (const std::string& channel : channels_of(axis.name)) {
        if (!taken.insert(channel).second) throw InputError("another axis has the name {}", channel);
      }
      if (!axis.role.empty() && !taken.insert("role " + axis.role).second)
        throw InputError("another axis has that role");
      if (!taken.insert(fmt::format("{} {} {}", device.driver, device.address, device.channel)).second)
        throw InputError("another axis is the same device; give each its 'channel'");
    });
  }
}

Rig::Rig(const std::vector<AxisSettings>& axes, InstrumentMovie* instrument, Channels& channels,
         const FrontEnd& user) {
  const auto record = std::bind_front(&Channels::set_for_axis, &channels);
  AxisDrivers drivers;
  for (const AxisSettings& axis : axes) {
    const AxisDeviceSettings device = device_of(axis);
    for (const std::string& channel : channels_of(axis.name)) channels.reserve(channel);
    axes_.emplace_back(
        axis,
        device.driver == "instrument" ? instrument_axis(instrument, device.channel) : drivers.open(device),
        record, user.warn);
  }
  if (!axes.empty() || instrument == nullptr) return;
  // Programs that command the instrument directly set these channels themselves, and may hold its time still.
  for (const ServedAxis& own : instrument->axes()) {
    AxisSettings axis;
    axis.name = own.name;
    axis.role = own.name == "piezo_um" ? "focus" : (own.name == "turns" ? "turns" : "magnet");
    axis.device.min = own.min;
    axis.device.max = own.max;
    axis.timeout_s = INFINITY;
    axes_.emplace_back(axis, own.device, record, user.warn, true);
  }
}

Axis* Rig::with_role(const std::string& role) {
  const auto found = std::ranges::find(axes_, role, [](const Axis& axis) { return axis.settings().role; });
  return found == axes_.end() ? nullptr : &*found;
}

Axis& Rig::axis(const std::string& name) {
  std::string names;
  for (const auto key : {&AxisSettings::name, &AxisSettings::role}) {
    for (Axis& axis : axes_) {
      if (!name.empty() && axis.settings().*key == name) return axis;
      if (key == &AxisSettings::name) names += ' ' + axis.settings().name;
    }
  }
  throw InputError("no axis has the name or role '{}'; {}", name,
                   names.empty() ? "the configuration has no [[axis]]" : "the axes are" + names);
}

void Rig::move(const Targets& targets, Instant asked, Axis::Stage stage) {
  if (targets.empty()) throw InputError("expected an axis and its position");
  std::set<const Axis*> named;
  for (const auto& [name, target] : targets) {
    axis(name).settings().check_target(target);
    if (!named.insert(&axis(name)).second) throw InputError("{} is given twice", axis(name).settings().name);
  }
  for (const auto& [name, target] : targets) axis(name).check(target, {asked});
  std::vector<std::pair<Axis*, Axis::Ticket>> moves;
  moves.reserve(targets.size());
  for (const auto& [name, target] : targets)
    moves.emplace_back(&axis(name), axis(name).start(target, {asked}));
  for (const auto& [own, ticket] : moves) own->await(ticket, stage);
}

void Rig::home(const std::string& name, Instant asked) {
  Axis& own = axis(name);
  own.await(own.start_homing({asked}));
}

void Rig::stop() {
  stopped_at_ = std::chrono::steady_clock::now();
  for (Axis& axis : axes_) axis.stop();
}

void Rig::close() {
  for (Axis& axis : axes_) axis.close();
}

}  // namespace beadloop
