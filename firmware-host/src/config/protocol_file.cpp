#include "host/protocol_file.hpp"

#include "config/section.hpp"

namespace beadloop {
namespace {

// A check goes through each repeat twice.
constexpr int kMaxDepth = 6;
// Three years.
constexpr double kMaxSeconds = 1e8;

std::vector<Protocol::Step> steps_in(Section& section, int line, int depth);

template <class Member>
Member needed(Section& section, const Setting& setting, int line) {
  std::optional<Member> value;
  section.read(setting, value);
  if (!value) throw InputError("line {}: this step needs '{}'", line, setting.name);
  return *value;
}

Protocol::Step step_in(const toml::node& node, int depth) {
  const auto line = static_cast<int>(node.source().begin.line);
  Section section(&node, "a step");
  const toml::table& table = *node.as_table();
  const auto number = [&](const Setting& setting) { return needed<double>(section, setting, line); };
  const auto text = [&](const char* key) { return needed<std::string>(section, {key, ""}, line); };
  constexpr Setting kTo{"to", -kMaxPosition, kMaxPosition, "The axis's position"};
  Protocol::Step step{line, Protocol::EndRecording()};
  if (table.contains("move")) {
    step.action = Protocol::Move{text("move"), number(kTo), {}};
  } else if (table.contains("ramp")) {
    step.action = Protocol::Move{text("ramp"), number(kTo),
                                 number({"seconds", 0.01, kMaxSeconds, "How long it takes"})};
  } else if (table.contains("wait")) {
    step.action = Protocol::Wait{number({"wait", 0, kMaxSeconds, "Seconds"})};
  } else if (table.contains("repeat")) {
    step.action = Protocol::Repeat{needed<int>(section, {"repeat", 1, 1e6, "How often"}, line),
                                   steps_in(section, line, depth + 1)};
  } else if (table["record"].is_boolean() && !table["record"].value_or(true)) {
    section.find("record");
  } else if (table.contains("record")) {
    RecordingRequest request{text("record")};
    section.read_some(request, {"pixels"});
    step.action = request;
  } else if (table.contains("zero")) {
    ZeroRequest request;
    request.z_um = number({"zero", -kMaxHeightUm, kMaxHeightUm, "What the height is to read as"});
    section.read_some(request, {"beads", "frames", "lowest"});
    step.action = request;
  } else if (table.contains("note")) {
    step.action = Protocol::AddNote{text("note")};
  } else {
    throw InputError("line {}: a step needs one of move, ramp, wait, repeat, record, zero and note", line);
  }
  section.refuse_other_keys();
  return step;
}

std::vector<Protocol::Step> steps_in(Section& section, int line, int depth) {
  const toml::node* list = section.find("step");
  if (depth > kMaxDepth) throw InputError("line {}: repeats may lie at most {} deep", line, kMaxDepth);
  if (list == nullptr || !list->is_array() || list->as_array()->empty())
    throw InputError("line {}: expected a list of steps, under the key 'step'", line);
  std::vector<Protocol::Step> steps;
  for (const toml::node& node : *list->as_array()) steps.push_back(step_in(node, depth));
  return steps;
}

}  // namespace

Protocol parse_protocol(const std::string& name, const std::string& text) {
  constexpr std::size_t kMaxNameBytes = 100;
  if (name.size() > kMaxNameBytes || name.find('\0') != std::string::npos)
    throw InputError("a name must have 1 to {} bytes", kMaxNameBytes);
  const toml::table document = parse_toml(text);
  Section root(&document, "a protocol");
  root.find("step");
  root.refuse_other_keys();
  return {name, steps_in(root, 1, 0)};
}

std::map<std::string, std::string> known_protocols(const DataFolder& folder) {
  static const std::map<Path, const char*> shipped{
#include "shipped_protocols.inc"
  };
  std::map<std::string, std::string> texts;
  for (const auto& [file, text] : shipped) texts[file.stem()] = text;
  if (!folder.exists()) return texts;
  std::error_code none;
  for (const auto& entry : std::filesystem::directory_iterator(folder.path_of("protocols"), none)) {
    const Path& file = entry.path();
    if (file.extension() == ".toml" && !file.filename().string().starts_with('.'))
      texts[file.stem()] = about_file(file.filename(), [&] { return read_text(file, 1); });
  }
  return texts;
}

}  // namespace beadloop
