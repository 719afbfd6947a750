#include "engine/live/text_listener.hpp"

#include <sstream>

#include "core/error.hpp"

namespace beadloop {

TextListener::TextListener(const std::string& address, Handler handler, FrontEnd::SayFn warn)
    : listener_({address}),
      address_(listener_.address()),
      handler_(std::move(handler)),
      warn_(std::move(warn)) {
  if (!listener_.is_local())
    throw InputError("'{}' must be a loopback address, since whoever can send to it is obeyed", address);
  thread_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::span<const std::byte> bytes = listener_.receive(std::chrono::milliseconds(50));
      handle({reinterpret_cast<const char*>(bytes.data()), bytes.size()});
    }
  });
}

void TextListener::handle(std::string_view text) {
  constexpr int kMostWarnings = 10;
  std::istringstream lines{std::string(text)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    std::string name;
    std::optional<double> value;
    if (!(words >> name)) continue;
    try {
      const bool understood =
          (words >> std::ws).eof() || (words >> value.emplace() && (words >> std::ws).eof());
      if (!understood) throw InputError("a line must be a name and a number with a decimal point");
      handler_(name, value);
    } catch (const InputError& error) {
      if (warnings_ == kMostWarnings) continue;
      warn_(fmt::format("{} ignores \"{}\": {}{}", address_, line.substr(0, 80), error.what(),
                        ++warnings_ == kMostWarnings ? "; it will not say so again" : ""));
    }
  }
}

}  // namespace beadloop
