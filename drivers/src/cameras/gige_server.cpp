// Aravis speaks the protocol. This gives it a description of the camera, and the pixels.
#include "drivers/gige_server.hpp"

#include <algorithm>
#include <cmath>

#include "cameras/aravis.hpp"
#include "core/files.hpp"

namespace beadloop {
namespace {

constexpr std::uint32_t kPacketSizeRegister = 0xD04;

std::vector<PixelCode> codes_with(int bits) {
  std::vector<PixelCode> codes;
  std::ranges::copy_if(pixel_codes(), std::back_inserter(codes),
                       [&](const PixelCode& code) { return code.pfnc != 0 && code.bits == bits; });
  if (codes.empty()) throw InputError("GigE Vision has pixels of 8, 10, 12, 14 or 16 bits, not {}", bits);
  return codes;
}

/// The GenICam description of Aravis's registers.
std::string described(const GigeServer::Settings& settings) {
  std::string nodes;
  std::string names;
  const auto feature = [&](const char* type, const char* name, const std::string& body) {
    nodes += fmt::format("<{0} Name=\"{1}\" NameSpace=\"Standard\">{2}</{0}>\n", type, name, body);
    names += fmt::format("<pFeature>{}</pFeature>", name);
  };
  const auto place = [](int address, int bytes) {
    return fmt::format(
        "<Address>{}</Address><Length>{}</Length><AccessMode>RW</AccessMode><pPort>Device</pPort>", address,
        bytes);
  };
  const auto in_register = [&](int address) {
    nodes +=
        fmt::format("<IntReg Name=\"R{}\">{}<Sign>Unsigned</Sign><Endianess>BigEndian</Endianess></IntReg>\n",
                    address, place(address, 4));
    return fmt::format("<pValue>R{}</pValue>", address);
  };
  const auto limits = [](double lowest, double highest) {
    return fmt::format("<Min>{}</Min><Max>{}</Max>", lowest, highest);
  };
  const auto converted = [&](int address, const char* to, const char* from) {
    nodes += fmt::format(
        "<Converter Name=\"C{}\"><FormulaTo>{}</FormulaTo><FormulaFrom>{}</FormulaFrom>{}</Converter>\n",
        address, to, from, in_register(address));
    return fmt::format("<pValue>C{}</pValue>", address);
  };
  const auto entry = [](std::string_view name, std::uint32_t value) {
    return fmt::format("<EnumEntry Name=\"{}\"><Value>{}</Value></EnumEntry>", name, value);
  };
  const auto [width, height, type, full_scale] = settings.format;
  std::string formats;
  for (const PixelCode& code : codes_with(settings.bits)) formats += entry(code.name, code.pfnc);
  const std::string acquisition = in_register(ARV_FAKE_CAMERA_REGISTER_ACQUISITION);

  feature("StringReg", "DeviceVendorName", place(0x48, 32));
  feature("StringReg", "DeviceModelName", place(0x68, 32));
  feature("Integer", "Width", in_register(ARV_FAKE_CAMERA_REGISTER_WIDTH) + limits(1, width));
  feature("Integer", "Height", in_register(ARV_FAKE_CAMERA_REGISTER_HEIGHT) + limits(1, height));
  feature("Integer", "OffsetX",
          in_register(ARV_FAKE_CAMERA_REGISTER_X_OFFSET) + "<Min>0</Min><pMax>MostX</pMax>");
  feature("Integer", "OffsetY",
          in_register(ARV_FAKE_CAMERA_REGISTER_Y_OFFSET) + "<Min>0</Min><pMax>MostY</pMax>");
  feature("Enumeration", "PixelFormat", formats + in_register(ARV_FAKE_CAMERA_REGISTER_PIXEL_FORMAT));
  const std::string variables =
      R"(<pVariable Name="W">Width</pVariable><pVariable Name="H">Height</pVariable><pVariable Name="P">PixelFormat</pVariable>)";
  feature("IntSwissKnife", "PayloadSize",
          variables + "<Formula>W * H * ((P &gt;&gt; 16) &amp; 255) / 8</Formula>");
  feature("IntSwissKnife", "MostX", variables + fmt::format("<Formula>{} - W</Formula>", width));
  feature("IntSwissKnife", "MostY", variables + fmt::format("<Formula>{} - H</Formula>", height));
  feature("Enumeration", "AcquisitionMode",
          entry("Continuous", 1) + in_register(ARV_FAKE_CAMERA_REGISTER_ACQUISITION_MODE));
  feature("Command", "AcquisitionStart", acquisition + "<CommandValue>1</CommandValue>");
  feature("Command", "AcquisitionStop", acquisition + "<CommandValue>0</CommandValue>");
  feature("Float", "AcquisitionFrameRate",
          converted(ARV_FAKE_CAMERA_REGISTER_ACQUISITION_FRAME_PERIOD_US, "1000000 / FROM",
                    "1000000 / (TO ? TO : 1)") +
              limits(0.1, 100'000));
  feature("Float", "ExposureTime",
          converted(ARV_FAKE_CAMERA_REGISTER_EXPOSURE_TIME_US, "FROM", "TO") + limits(1, 1e7));
  feature("Float", "Gain",
          converted(ARV_FAKE_CAMERA_REGISTER_GAIN_RAW, "FROM * 100", "TO / 100") + limits(0, 24));
  feature("Enumeration", "TriggerSelector", entry("FrameStart", 0) + "<Value>0</Value>");
  feature("Enumeration", "TriggerMode",
          entry("Off", 0) + entry("On", 1) + in_register(ARV_FAKE_CAMERA_REGISTER_TRIGGER_MODE));
  feature("Enumeration", "TriggerSource",
          entry("Software", 1) + in_register(ARV_FAKE_CAMERA_REGISTER_TRIGGER_SOURCE));
  feature("Enumeration", "TriggerActivation",
          entry("RisingEdge", 0) + in_register(ARV_FAKE_CAMERA_REGISTER_TRIGGER_ACTIVATION));
  feature("Command", "TriggerSoftware",
          in_register(ARV_FAKE_CAMERA_REGISTER_TRIGGER_SOFTWARE) + "<CommandValue>1</CommandValue>");
  return fmt::format(R"(<?xml version="1.0" encoding="utf-8"?>
<RegisterDescription ModelName="simulator" VendorName="beadloop" StandardNameSpace="GEV" SchemaMajorVersion="1"
 SchemaMinorVersion="1" SchemaSubMinorVersion="0" MajorVersion="1" MinorVersion="0" SubMinorVersion="0"
 xmlns="http://www.genicam.org/GenApi/Version_1_1">
<Category Name="Root" NameSpace="Standard">{}</Category>
{}<Port Name="Device" NameSpace="Standard"/>
</RegisterDescription>
)",
                     names, nodes);
}

}  // namespace

class GigeServer::Device {
 public:
  Device(const Settings& settings, Source source)
      : source_(std::move(source)), codes_(codes_with(settings.bits)) {
    const File description(std::tmpfile());
    if (!description) throw std::system_error(errno, std::generic_category(), "describing the camera");
    fmt::print(description.get(), "{}", described(settings));
    std::fflush(description.get());
    server_.reset(arv_gv_fake_camera_new_full(
        settings.address.c_str(), "1", fmt::format("/proc/self/fd/{}", fileno(description.get())).c_str()));
    if (arv_gv_fake_camera_is_running(server_.get()) == FALSE)
      throw InputError(
          "no camera can be served at {}: it must be an address of this host, with port 3956 free",
          settings.address);
    registers_ = arv_gv_fake_camera_get_fake_camera(server_.get());
    for (const auto& [address, name] : {std::pair(0x48, "beadloop"), {0x68, "simulator"}})
      arv_fake_camera_write_memory(registers_, address, 32, std::string(name).append(32, '\0').c_str());
    write(ARV_FAKE_CAMERA_REGISTER_WIDTH, settings.format.width);
    write(ARV_FAKE_CAMERA_REGISTER_HEIGHT, settings.format.height);
    write(ARV_FAKE_CAMERA_REGISTER_PIXEL_FORMAT, codes_[0].pfnc);
    write(ARV_FAKE_CAMERA_REGISTER_ACQUISITION_FRAME_PERIOD_US, std::lround(1e6 / settings.fps));
    write(ARV_FAKE_CAMERA_REGISTER_TRIGGER_SOURCE, 1);
    write(kPacketSizeRegister, 1500);
    arv_fake_camera_set_fill_pattern(
        registers_,
        [](ArvBuffer* buffer, void* self, guint32, guint32, ArvPixelFormat pfnc) {
          static_cast<Device*>(self)->fill(buffer, pfnc);
        },
        this);
  }

  void write(std::uint32_t address, std::uint32_t value) const {
    arv_fake_camera_write_register(registers_, address, value);
  }

 private:
  [[nodiscard]] std::int64_t read(std::uint32_t address) const {
    guint32 value = 0;
    arv_fake_camera_read_register(registers_, address, &value);
    return value;
  }

  // A client may have written anything to the registers.
  void fill(ArvBuffer* buffer, ArvPixelFormat pfnc) {
    const Shot shot =
        source_(1000 * std::max<std::int64_t>(read(ARV_FAKE_CAMERA_REGISTER_ACQUISITION_FRAME_PERIOD_US), 1));
    arv_buffer_set_frame_id(buffer, shot.id);
    arv_buffer_set_timestamp(buffer, shot.time_ns);
    const std::int64_t left = read(ARV_FAKE_CAMERA_REGISTER_X_OFFSET);
    const std::int64_t top = read(ARV_FAKE_CAMERA_REGISTER_Y_OFFSET);
    const std::int64_t width = read(ARV_FAKE_CAMERA_REGISTER_WIDTH);
    const std::int64_t height = read(ARV_FAKE_CAMERA_REGISTER_HEIGHT);
    const auto code = std::ranges::find(codes_, pfnc, &PixelCode::pfnc);
    const bool possible = code != codes_.end() && left + width <= shot.image.format.width &&
                          top + height <= shot.image.format.height &&
                          width * height * code->stored_bits % 8 == 0;
    g_object_set(server_.get(), "gvsp-lost-ratio", possible ? shot.packet_loss : 1.0, nullptr);
    if (!possible) return;
    pack(*code,
         shot.image.crop(static_cast<int>(left), static_cast<int>(top), static_cast<int>(width),
                         static_cast<int>(height)),
         static_cast<std::byte*>(const_cast<void*>(arv_buffer_get_data(buffer, nullptr))));
  }

  Source source_;
  std::vector<PixelCode> codes_;
  ArvFakeCamera* registers_ = nullptr;
  Referenced<ArvGvFakeCamera> server_;
};

GigeServer::GigeServer(const Settings& settings, Source source)
    : device_(std::make_unique<Device>(settings, std::move(source))) {}

GigeServer::~GigeServer() = default;

void GigeServer::trigger() {
  device_->write(ARV_FAKE_CAMERA_REGISTER_TRIGGER_SOFTWARE, 1);
}

}  // namespace beadloop
