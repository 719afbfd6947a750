#pragma once

#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

namespace beadloop {

/// The device has understood and said no, so the connection is still good.
class DeviceRefusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Lines of text to a device and back. It connects when it is needed.
class LineLink {
 public:
  enum class Kind : std::uint8_t { stream, datagrams };

  /// A stream is TCP, or a serial port if the address is a path. Throws InputError for a malformed address.
  LineLink(Kind kind, std::string address, int baud);
  ~LineLink();
  LineLink(const LineLink&) = delete;
  LineLink& operator=(const LineLink&) = delete;

  /// Calls `talk` when no other thread is talking. If it throws anything but a DeviceRefusal, the connection
  /// is dropped with all that is on its way, so that no late answer is taken for that to another question.
  void converse(const std::function<void()>& talk);

  // These are for `talk`. They throw std::runtime_error once the conversation has taken too long.

  void write(const std::string& text);
  /// Without its line end.
  std::string read_line();
  /// Whether this is the first conversation of its connection.
  [[nodiscard]] bool is_fresh() const;
  /// Another number each time, from 0 to 99.
  int next_tag();

 private:
  class Port;
  std::unique_ptr<Port> port_;
};

/// Throws std::runtime_error unless the whole of a device's word is a finite number.
double number_in(const std::string& word);

}  // namespace beadloop
