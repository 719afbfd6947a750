#pragma once

#include <array>
#include <string>
#include <vector>

namespace beadloop::test {

/// Pages of 40x1 pixels that hold their own number, with the first directory ahead of all pixels and the
/// others behind them, as ImageJ has it. `labels` are Micro-Manager's.
inline std::string tiff_stack(int pages, int directories, const std::string& description,
                              const std::vector<std::string>& labels = {}) {
  using namespace std::string_literals;
  std::string file = "MM\0*\0\0\0\x08"s;
  const auto add = [&](std::size_t value, int bytes) {
    while (bytes-- > 0) file += static_cast<char>(value >> 8 * bytes);
  };
  const auto label = [&](int page) { return labels.empty() ? "none."s : labels[page]; };
  const auto directory_bytes = [&](int page) {
    return 2 + 7 * 12 + 4 + description.size() + label(page).size() + 2;
  };
  const std::size_t pixels_at = 8 + directory_bytes(0);
  for (int page = 0; page < directories; ++page) {
    const std::size_t texts_at = file.size() + 2 + 7 * 12 + 4;
    const std::size_t next = file.size() + directory_bytes(page) + (page == 0 ? 40 * pages : 0);
    add(7, 2);
    for (const auto& [tag, type, count, value] : std::vector<std::array<std::size_t, 4>>{
             {256, 4, 1, 40},
             {257, 4, 1, 1},
             {258, 3, 1, 8 << 16},
             {270, 2, description.size() + 1, texts_at},
             {273, 4, 1, pixels_at + 40 * page},
             {279, 4, 1, 40},
             {51123, 2, label(page).size() + 1, texts_at + description.size() + 1}}) {
      add(tag, 2), add(type, 2), add(count, 4), add(value, 4);
    }
    add(page + 1 < directories ? next : 0, 4);
    file += description + '\0' + label(page) + '\0';
    for (int i = 0; page == 0 && i < pages; ++i) file.append(40, static_cast<char>(i));
  }
  return file;
}

}  // namespace beadloop::test
