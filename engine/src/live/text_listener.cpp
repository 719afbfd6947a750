#include "engine/live/text_listener.hpp"

#include <algorithm>
#include <sstream>

#include "core/error.hpp"

namespace beadloop {

TextListener::TextListener(const std::string& address, Handler handler, FrontEnd::SayFn warn,
                           const std::vector<std::string>& senders)
    : listener_({address}),
      address_(listener_.address()),
      handler_(std::move(handler)),
      warn_(std::move(warn)) {
  for (const std::string& sender : senders) senders_.push_back(plain_ip(sender));
  if (!listener_.is_local() && senders.empty())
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
    if ((words >> std::ws).eof()) continue;
    try {
      if (!listener_.sender_is_local() && std::ranges::count(senders_, listener_.sender()) == 0)
        throw InputError("{} is not among those that may send here", listener_.sender());
      Line items;
      for (std::string name; words >> name;) {
        Item& item = items.emplace_back(Item{name});
        if (!(words >> std::ws).eof() &&
            !(words >> item.value.emplace() && (words.eof() || std::isspace(words.peek()) != 0)))
          throw InputError("a line must be a name and a number with a decimal point");
      }
      handler_(items);
    } catch (const InputError& error) {
      if (warnings_ == kMostWarnings) continue;
      warn_(fmt::format("{} ignores \"{}\": {}{}", address_, line.substr(0, 80), error.what(),
                        ++warnings_ == kMostWarnings ? "; it will not say so again" : ""));
    }
  }
}

}  // namespace beadloop
