// The layouts and addresses are those of the USB3 Vision and GenCP standards.
#include "support/fake_usb_camera.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <cstring>
#include <deque>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

// The program's own definitions go before the library's.
#pragma GCC visibility push(default)
#include <libusb.h>
#pragma GCC visibility pop

#include "support/network.hpp"

namespace beadloop::test {
namespace {

using Packet = std::vector<unsigned char>;

constexpr unsigned char kControlEndpoint = 1;
constexpr unsigned char kStreamEndpoint = 2;
constexpr int kGuidString = 4;

/// Where things lie in the camera's memory.
enum Address : std::uint16_t {
  kVendor = 0x4,
  kModel = 0x44,
  kResponseTime = 0x1CC,
  kManifestPointer = 0x1D0,
  kTechnologyPointer = 0x1D8,
  kTechnology = 0x300,
  kStream = 0x400,
  kManifest = 0x500,
  kWidth = 0x600,
  kHeight = 0x604,
  kPixelFormat = 0x608,
  kBinning = 0x60C,
  kExposure = 0x610,
  kAcquisition = 0x614,
  kTriggerModes = 0x620,
  kDescription = 0x1000
};

std::string camera_description() {
  const auto place = [](int address, int bytes) {
    return fmt::format(
        "<Address>{}</Address><Length>{}</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>"
        "<Cachable>NoCache</Cachable>",
        address, bytes);
  };
  std::string registers;
  for (const auto& [name, address] : std::map<std::string, int>{{"W", kWidth},
                                                                {"H", kHeight},
                                                                {"P", kPixelFormat},
                                                                {"B", kBinning},
                                                                {"E", kExposure},
                                                                {"A", kAcquisition}})
    registers += fmt::format("<IntReg Name='{}'>{}</IntReg>", name, place(address, 4));
  return fmt::format(R"(<?xml version='1.0'?>
<RegisterDescription ModelName='fake' VendorName='Basler' SchemaMajorVersion='1' SchemaMinorVersion='1'>
{}<Port Name='Device'/>
<StringReg Name='DeviceVendorName'>{}</StringReg><StringReg Name='DeviceModelName'>{}</StringReg>
<Integer Name='Binning'><pValue>B</pValue><Min>1</Min><Max>2</Max></Integer>
<IntSwissKnife Name='WidthMax'><pVariable Name='B'>B</pVariable><Formula>56 / B</Formula></IntSwissKnife>
<IntSwissKnife Name='HeightMax'><pVariable Name='B'>B</pVariable><Formula>40 / B</Formula></IntSwissKnife>
<Integer Name='Width'><pValue>W</pValue><Min>1</Min><pMax>WidthMax</pMax></Integer>
<Integer Name='Height'><pValue>H</pValue><Min>1</Min><pMax>HeightMax</pMax></Integer>
<Enumeration Name='PixelFormat'><EnumEntry Name='Mono12'><Value>0x01100005</Value></EnumEntry>
 <EnumEntry Name='Mono12p'><Value>0x010C0047</Value></EnumEntry><pValue>P</pValue></Enumeration>
<IntSwissKnife Name='PayloadSize'><pVariable Name='W'>W</pVariable><pVariable Name='H'>H</pVariable>
 <pVariable Name='P'>P</pVariable><Formula>W * H * ((P &gt;&gt; 16) &amp; 255) / 8</Formula></IntSwissKnife>
<Enumeration Name='AcquisitionMode'><EnumEntry Name='Continuous'><Value>0</Value></EnumEntry><Value>0</Value></Enumeration>
<Command Name='AcquisitionStart'><pValue>A</pValue><CommandValue>1</CommandValue></Command>
<Command Name='AcquisitionStop'><pValue>A</pValue><CommandValue>0</CommandValue></Command>
<Converter Name='Rounded'><FormulaTo>CEIL(FROM / 20)</FormulaTo><FormulaFrom>TO * 20</FormulaFrom><pValue>E</pValue></Converter>
<Float Name='ExposureTime'><pValue>Rounded</pValue><Min>20</Min><Max>1000000</Max></Float>
<Boolean Name='AcquisitionFrameRateEnable'><Value>0</Value></Boolean>
<Float Name='AcquisitionFrameRate'><Value>100</Value><Min>0.1</Min><Max>1000000</Max></Float>
<Integer Name='DeviceLinkThroughputLimit'><Value>1000000</Value><Min>1</Min><Max>400000000</Max></Integer>
<SwissKnife Name='ResultingFrameRate'><pVariable Name='R'>AcquisitionFrameRate</pVariable>
 <pVariable Name='X'>ExposureTime</pVariable><pVariable Name='L'>DeviceLinkThroughputLimit</pVariable>
 <pVariable Name='S'>PayloadSize</pVariable><Expression Name='M'>(R &lt; 1000000 / X) ? R : 1000000 / X</Expression>
 <Formula>(M &lt; L / S) ? M : L / S</Formula></SwissKnife>
<Integer Name='T'><Value>0</Value></Integer>
<Enumeration Name='TriggerSelector'><EnumEntry Name='FrameStart'><Value>1</Value></EnumEntry>
 <EnumEntry Name='FrameBurstStart'><Value>0</Value></EnumEntry><pValue>T</pValue></Enumeration>
<IntReg Name='M'><pIndex Offset='4'>T</pIndex>{}</IntReg>
<Enumeration Name='TriggerMode'><EnumEntry Name='Off'><Value>0</Value></EnumEntry>
 <EnumEntry Name='On'><Value>1</Value></EnumEntry><pValue>M</pValue></Enumeration>
</RegisterDescription>)",
                     registers, place(kVendor, 64), place(kModel, 64), place(kTriggerModes, 4));
}

Packet packet_of(const auto&... fields) {
  Packet packet((sizeof fields + ...));
  std::size_t at = 0;
  ((std::memcpy(&packet[at], &fields, sizeof fields), at += sizeof fields), ...);
  return packet;
}

template <class T>
T field_at(const unsigned char* bytes) {
  T value{};
  std::memcpy(&value, bytes, sizeof value);
  return value;
}

struct Bus {
  void put(int address, const auto&... fields) { std::ranges::copy(packet_of(fields...), &memory[address]); }
  [[nodiscard]] std::uint32_t word(int address) const { return field_at<std::uint32_t>(&memory[address]); }

  void power_up() {
    const std::string description = camera_description();
    memory.assign(kDescription + description.size(), 0);
    std::ranges::copy(description, &memory[kDescription]);
    put(kVendor, "Basler");
    put(kModel, "fake");
    put(kResponseTime, 200U);
    put(kManifestPointer, std::uint64_t{kManifest});
    put(kTechnologyPointer, std::uint64_t{kTechnology});
    put(kTechnology + 0x14, 1024U, 1024U, 1U, std::uint64_t{kStream});
    put(kStream + 0x10, 64U, 64U);
    put(kManifest, std::uint64_t{1}, std::uint64_t{0}, std::uint64_t{kDescription}, description.size());
    put(kWidth, 28U, 20U, 0x01100005U, 2U, 5U);
    packets.clear();
  }

  void obey(const unsigned char* command, int bytes) {
    constexpr std::uint16_t kRead = 0x800;
    constexpr int kHeaderBytes = 20;
    const auto kind = field_at<std::uint16_t>(command + 6);
    const auto address = field_at<std::uint64_t>(command + 12);
    const std::uint16_t size = kind == kRead ? field_at<std::uint16_t>(command + 22) : 4;
    answer = packet_of(field_at<std::uint32_t>(command), std::uint16_t{0},
                       static_cast<std::uint16_t>(kind + 1), size, field_at<std::uint16_t>(command + 10));
    if (kind == kRead) {
      put(kStream + 8, std::uint64_t{word(kWidth) * word(kHeight) * (word(kPixelFormat) >> 16 & 255) / 8});
      answer.insert(answer.end(), &memory[address], &memory[address] + size);
      return;
    }
    answer.resize(answer.size() + size);
    std::copy(command + kHeaderBytes, command + bytes, &memory[address]);
    if (address == kBinning) put(kWidth, 56 / word(kBinning), 40 / word(kBinning));
  }

  /// Moves the next packet of the stream to the host.
  int hand_over(unsigned char* to, int room) {
    const int bytes = std::min<int>(room, std::ssize(packets.front()));
    std::copy_n(packets.front().begin(), bytes, to);
    packets.pop_front();
    deliverer_marked = marked;
    changed.notify_all();
    return bytes;
  }

  std::mutex mutex;
  std::condition_variable changed;
  bool plugged = false;
  Packet memory;
  Packet answer;
  std::deque<Packet> packets;
  std::deque<libusb_transfer*> submitted;
  std::deque<libusb_transfer*> cancelled;
  libusb_hotplug_callback_fn on_unplug = nullptr;
  void* on_unplug_data = nullptr;
  bool deliverer_marked = false;
  static thread_local inline bool marked = false;
};

Bus& bus() {
  static Bus& only = *new Bus;
  return only;
}

template <class Opaque>
Opaque* token() {
  return reinterpret_cast<Opaque*>(&bus());
}

}  // namespace

FakeUsbCamera::FakeUsbCamera() {
  const std::scoped_lock lock(bus().mutex);
  bus().power_up();
  bus().plugged = true;
}

FakeUsbCamera::~FakeUsbCamera() {
  const std::scoped_lock lock(bus().mutex);
  bus().plugged = false;
  if (bus().on_unplug != nullptr)
    bus().on_unplug(nullptr, token<libusb_device>(), LIBUSB_HOTPLUG_EVENT_DEVICE_LEFT, bus().on_unplug_data);
}

bool FakeUsbCamera::send(const ImageView& image, std::uint64_t id, std::int64_t time_ns, bool broken) {
  constexpr std::uint32_t kLeader = 0x4C563355;
  constexpr std::uint32_t kTrailer = 0x54563355;
  constexpr std::uint16_t kImage = 1;
  Bus& b = bus();
  std::unique_lock lock(b.mutex);
  if (!b.changed.wait_for(lock, kPatience, [&] { return b.word(kAcquisition) == 1; })) return false;
  const PixelCode& code = *std::ranges::find(pixel_codes(), b.word(kPixelFormat), &PixelCode::pfnc);
  Packet pixels(code.bytes(std::size_t{b.word(kWidth)} * b.word(kHeight)));
  pack(code, image.crop(0, 0, static_cast<int>(b.word(kWidth)), static_cast<int>(b.word(kHeight))),
       reinterpret_cast<std::byte*>(pixels.data()));
  if (broken) pixels.resize(pixels.size() / 2);
  const std::uint16_t none = 0;
  b.packets = {packet_of(kLeader, none, std::uint16_t{52}, id, none, kImage, time_ns, code.pfnc,
                         b.word(kWidth), b.word(kHeight), 0U, 0U, 0U),
               pixels, packet_of(kTrailer, none, std::uint16_t{32}, id, 0U, pixels.size(), b.word(kHeight))};
  b.changed.notify_all();
  return b.changed.wait_for(lock, kPatience, [&] { return b.packets.empty(); });
}

bool FakeUsbCamera::deliverer_was_marked() {
  const std::scoped_lock lock(bus().mutex);
  return bus().deliverer_marked;
}

void FakeUsbCamera::mark_this_thread() {
  Bus::marked = true;
}

}  // namespace beadloop::test

using beadloop::test::bus;
using beadloop::test::token;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
// clang-format off
int libusb_init(libusb_context** context) { return *context = token<libusb_context>(), 0; }
void libusb_exit(libusb_context*) {}
void libusb_free_device_list(libusb_device**, int) {}
void libusb_free_config_descriptor(libusb_config_descriptor*) {}
int libusb_open(libusb_device*, libusb_device_handle** handle) { return *handle = token<libusb_device_handle>(), 0; }
void libusb_close(libusb_device_handle*) {}
libusb_device* libusb_get_device(libusb_device_handle*) { return token<libusb_device>(); }
int libusb_set_auto_detach_kernel_driver(libusb_device_handle*, int) { return 0; }
int libusb_claim_interface(libusb_device_handle*, int) { return 0; }
int libusb_release_interface(libusb_device_handle*, int) { return 0; }
int libusb_clear_halt(libusb_device_handle*, unsigned char) { return 0; }
int libusb_control_transfer(libusb_device_handle*, uint8_t, uint8_t, uint16_t, uint16_t, unsigned char*, uint16_t, unsigned) { return 0; }
libusb_transfer* libusb_alloc_transfer(int) { return static_cast<libusb_transfer*>(std::calloc(1, sizeof(libusb_transfer))); }
void libusb_free_transfer(libusb_transfer* transfer) { std::free(transfer); }
// clang-format on

ssize_t libusb_get_device_list(libusb_context*, libusb_device*** list) {
  static std::array<libusb_device*, 2> devices{token<libusb_device>(), nullptr};
  *list = devices.data();
  const std::scoped_lock lock(bus().mutex);
  return bus().plugged ? 1 : 0;
}

int libusb_get_device_descriptor(libusb_device*, libusb_device_descriptor* descriptor) {
  *descriptor = {.bDeviceClass = 0xEF,
                 .bDeviceSubClass = 2,
                 .bDeviceProtocol = 1,
                 .iManufacturer = 1,
                 .iProduct = 2,
                 .iSerialNumber = 3};
  return 0;
}

int libusb_get_config_descriptor(libusb_device*, uint8_t, libusb_config_descriptor** descriptor) {
  using namespace beadloop::test;
  static const std::array<unsigned char, 12> extra{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, kGuidString};
  static const libusb_endpoint_descriptor control{.bEndpointAddress = kControlEndpoint};
  static const libusb_endpoint_descriptor stream{.bEndpointAddress = kStreamEndpoint};
  static const std::array<libusb_interface_descriptor, 2> settings{
      {{.bInterfaceClass = 0xEF,
        .bInterfaceSubClass = 5,
        .endpoint = &control,
        .extra = extra.data(),
        .extra_length = extra.size()},
       {.bInterfaceClass = 0xEF, .bInterfaceSubClass = 5, .bInterfaceProtocol = 2, .endpoint = &stream}}};
  static const libusb_interface interface{settings.data(), settings.size()};
  static libusb_config_descriptor configuration{.bNumInterfaces = 1, .interface = &interface};
  *descriptor = &configuration;
  return 0;
}

int libusb_get_string_descriptor_ascii(libusb_device_handle*, uint8_t index, unsigned char* text, int) {
  const std::string_view name = std::array{"", "Basler", "fake", "1", "0123"}.at(index);
  *std::ranges::copy(name, text).out = 0;
  return static_cast<int>(name.size());
}

int libusb_hotplug_register_callback(libusb_context*, int, int, int, int, int,
                                     libusb_hotplug_callback_fn callback, void* data,
                                     libusb_hotplug_callback_handle*) {
  const std::scoped_lock lock(bus().mutex);
  bus().on_unplug = callback;
  bus().on_unplug_data = data;
  return 0;
}

void libusb_hotplug_deregister_callback(libusb_context*, libusb_hotplug_callback_handle) {
  const std::scoped_lock lock(bus().mutex);
  bus().on_unplug = nullptr;
}

int libusb_bulk_transfer(libusb_device_handle*, unsigned char endpoint, unsigned char* data, int room,
                         int* bytes, unsigned timeout_ms) {
  std::unique_lock lock(bus().mutex);
  if (!bus().plugged) return LIBUSB_ERROR_NO_DEVICE;
  if (endpoint == beadloop::test::kControlEndpoint) {
    bus().obey(data, *bytes = room);
    bus().changed.notify_all();
  } else if (endpoint == (beadloop::test::kControlEndpoint | LIBUSB_ENDPOINT_IN)) {
    *bytes = static_cast<int>(std::ranges::copy(bus().answer, data).out - data);
  } else {
    if (!bus().changed.wait_for(lock, std::chrono::milliseconds(timeout_ms),
                                [] { return !bus().packets.empty(); }))
      return LIBUSB_ERROR_TIMEOUT;
    *bytes = bus().hand_over(data, room);
  }
  return 0;
}

int libusb_submit_transfer(libusb_transfer* transfer) {
  const std::scoped_lock lock(bus().mutex);
  bus().submitted.push_back(transfer);
  bus().changed.notify_all();
  return 0;
}

int libusb_cancel_transfer(libusb_transfer* transfer) {
  const std::scoped_lock lock(bus().mutex);
  if (std::erase(bus().submitted, transfer) == 0) return LIBUSB_ERROR_NOT_FOUND;
  bus().cancelled.push_back(transfer);
  bus().changed.notify_all();
  return 0;
}

int libusb_handle_events_timeout(libusb_context*, timeval*) {
  auto& b = bus();
  std::unique_lock lock(b.mutex);
  if (!b.changed.wait_for(lock, std::chrono::milliseconds(10), [&] {
        return !b.cancelled.empty() || (!b.submitted.empty() && !b.packets.empty());
      }))
    return 0;
  const bool cancelled = !b.cancelled.empty();
  auto& queue = cancelled ? b.cancelled : b.submitted;
  libusb_transfer* transfer = queue.front();
  queue.pop_front();
  transfer->status = cancelled ? LIBUSB_TRANSFER_CANCELLED : LIBUSB_TRANSFER_COMPLETED;
  transfer->actual_length = cancelled ? 0 : b.hand_over(transfer->buffer, transfer->length);
  lock.unlock();
  transfer->callback(transfer);
  return 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
