// Labels of all: threads
#include <cmath>
#include <csignal>
#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/network.hpp"

namespace beadloop::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

class Control : public InFolder {
 protected:
  void start(const std::string& control = "address = '0'", const std::string& backend = "cpu") {
    write("run.toml", fmt::format(R"(
camera = {{driver = 'instrument', fps = 100}}
simulator = {{beads = 4, roi = 64}}
instrument = {{address = '0', stuck = 2, magnet_mm = 0, piezo_lag_s = 0}}
tracking = {{roi = 40, backend = '{}'}}
realtime = {{priority = 0}}
consumer = [{{address = '{}'}}]
data = {{folder = 'data', channels = '0'}}
control = {{{}}})",
                                  backend, consumer.address(), control));
    run = std::make_unique<Background>(*this, "exec beadloop run run.toml");
    url = run->says_after("control is at ");
  }

  /// The status, and the answer.
  [[nodiscard]] std::pair<int, json> request(const std::string& method, const std::string& route,
                                             const std::string& body = "",
                                             const std::string& options = "") const {
    write("body", body);
    const std::string out =
        shell(fmt::format("curl -s --noproxy '*' -w '%{{http_code}}' -X {} {}api/{} --data-binary @body {}",
                          method, url, route, options))
            .out;
    return {std::stoi(out.substr(out.size() - 3)), json::parse(out.substr(0, out.size() - 3))};
  }

  json call(const std::string& method, const std::string& route, const std::string& body = "") const {
    auto [status, answer] = request(method, route, body);
    if (status != 200) throw std::runtime_error(route + ": " + answer.dump());
    return answer;
  }

  void calibrate() const {
    const std::string instrument = run->says_after("takes commands at ");
    for (int plane = -5; plane <= 5; ++plane) {
      send_text(instrument, fmt::format("piezo_um {}", 0.1 * plane));
      ASSERT_TRUE(consumer.hears(3));
      call("POST", "stack", fmt::format(R"({{"z_um": {}, "frames": 4}})", 0.1 * plane));
    }
    send_text(instrument, "piezo_um 0");
    EXPECT_EQ(call("POST", "calibration")["beads"][0]["usable"], true);
  }

  [[nodiscard]] std::vector<beadloop_record> newest_records() const {
    EXPECT_TRUE(consumer.hears(5));
    std::vector<Datagram> all = consumer.datagrams();
    while (all.back().records.empty()) all.pop_back();
    return all.back().records;
  }

  void change_everything_and_track_it_again(const std::string& backend);

  Consumer consumer;
  std::unique_ptr<Background> run;
  std::string url;
};

void Control::change_everything_and_track_it_again(const std::string& backend) {
  start("address = '0'", backend);
  EXPECT_EQ(call("POST", "beads", R"({"beads": [{"x_px": 143, "y_px": 144}]})")["added"], json::parse("[0]"));
  EXPECT_EQ(call("POST", "beads/find")["added"], json({1, 2, 3}));
  const std::string file =
      "data/" + call("POST", "recording", R"({"name": "a day", "pixels": true})")["file"].get<std::string>();
  send_text(run->says_after("channels are taken at "), "magnet_mm 2.5\nmagnet_mm\nBad name\n");
  call("DELETE", "beads/3");
  calibrate();
  call("PUT", "references", R"({"beads": [1, 2]})");
  EXPECT_EQ(call("POST", "zero", R"({"frames": 20, "z_um": 1.5})")["zeroed"], json::parse("[0]"));
  EXPECT_EQ(call("POST", "beads/find"), json::parse(R"({"added": [], "passed_over": 1})"));
  EXPECT_EQ(call("POST", "beads", R"({"beads": [{"x_px": 48, "y_px": 144}]})")["added"], json::parse("[4]"));
  const std::vector<beadloop_record> records = newest_records();
  ASSERT_EQ(records.size(), 4);
  EXPECT_NEAR(records[0].z_um, 1.5, 0.05);
  EXPECT_EQ(std::tie(records[3].bead, records[3].status), std::tuple(4U, BEADLOOP_VALID | BEADLOOP_NO_Z));

  const Consumer second;
  EXPECT_EQ(call("POST", "consumers",
                 fmt::format(R"({{"address": "{}", "beads": [4]}})", second.address()))["consumer"],
            1);
  ASSERT_TRUE(second.hears(3));
  call("DELETE", "consumers/1");
  EXPECT_TRUE(
      eventually([&] { return (second.datagrams().back().header.flags & BEADLOOP_LAST_DATAGRAM) != 0; }));
  const json status = call("GET", "status");
  EXPECT_EQ(status["channels"], json({{"magnet_mm", 2.5}}));
  EXPECT_EQ(status["calibration_id"], second.datagrams()[0].header.calibration_id);
  EXPECT_THAT(shell("beadloop export '" + file + "' --out early.h5").err, HasSubstr("still going"));
  EXPECT_EQ(call("DELETE", "recording")["unrecorded"], 0);
  EXPECT_THAT(run->end(SIGTERM).err, HasSubstr("ignores \"Bad name\""));

  must("beadloop export '" + file + "' --out live.csv");
  must("beadloop track '" + file + "' --out again.csv --backend " + backend);
  Table live = parse_table(read("live.csv"));
  Table again = parse_table(read("again.csv"));
  EXPECT_EQ(live["magnet_mm"].back(), 2.5);
  for (const char* column :
       {"frame", "bead", "status", "time_s", "x_px", "y_px", "z_um", "x_um", "sigma_z_um"})
    ASSERT_THAT(again[column], testing::Pointwise(testing::NanSensitiveDoubleNear(0), live[column]))
        << column;
  std::map<std::pair<double, double>, std::size_t> rows;
  for (std::size_t i = 0; i < live["frame"].size(); ++i) rows[{live["frame"][i], live["bead"][i]}] = i;
  std::size_t compared = 0;
  for (const Datagram& datagram : consumer.datagrams()) {
    for (const beadloop_record& r : datagram.records) {
      const auto row = rows.find({datagram.header.frame, r.bead});
      if (row == rows.end()) continue;
      ++compared;
      ASSERT_EQ(r.status, live["status"][row->second]);
      if (r.status != BEADLOOP_VALID) continue;
      ASSERT_NEAR(std::hypot(r.x_um - live["x_um"][row->second], r.z_um - live["z_um"][row->second]), 0,
                  1e-7);
    }
  }
  EXPECT_EQ(compared, rows.size());
}

TEST_F(Control, WhatIsSentIsRecordedAndTrackedAgainThroughEveryChange) {
  change_everything_and_track_it_again("cpu");
}

TEST_F(Control, AGpuFollowsEveryChangeToo) {
  if (shell("beadloop devices | grep 'cuda.*not available'").status == 0)
    GTEST_SKIP() << "this machine has no cuda";
  change_everything_and_track_it_again("cuda");
}

TEST_F(Control, ABadRequestIsAnsweredWithItsCauseAndChangesNothing) {
  start();
  call("POST", "beads/find");
  const std::vector<std::tuple<std::string, std::string, std::string, int, std::string>> cases{
      {"GET", "state", "", 404, "no route /api/state"},
      {"PUT", "beads", "", 405, "takes GET or POST"},
      {"POST", "beads", "{beads}", 400, "not JSON"},
      {"POST", "beads", std::string(5000, '['), 400, "nested too deeply"},
      {"POST", "beads", std::string(2 << 20, ' '), 413, "at most 1 MiB"},
      {"POST", "beads", R"({"beads": [{"x": 1}]})", 400, "the settings are x_px, y_px"},
      {"POST", "beads", R"({"beads": [{"x_px": 96, "y_px": 96}, {"x_px": 600, "y_px": 1}]})", 400, "outside"},
      {"POST", "beads", R"({"beads": [{"x_px": 96, "y_px": 96}, {"x_px": 48, "y_px": 48}]})", 400,
       "is bead 0 already"},
      {"DELETE", "beads/9", "", 400, "no bead 9"},
      {"PUT", "references", R"({"beads": [0.5]})", 400, "whole number"},
      {"POST", "zero", R"({"frames": 2})", 400, "no bead had a valid z"},
      {"POST", "consumers", R"({"address": "5000", "beads": [7]})", 400, "no bead 7"},
      {"POST", "recording", R"({"name": "../outside"})", 400, "no slash"},
      {"DELETE", "recording", "", 400, "nothing is being recorded"},
      {"POST", "channels", R"({"a": 1, "z_um": 1})", 400, "have a column z_um"},
      {"POST", "stack", "{}", 400, "'z_um' is needed"},
      {"POST", "calibration", "", 400, "no planes"}};
  for (const auto& [method, route, body, status, cause] : cases) {
    const auto [given, answer] = request(method, route, body);
    EXPECT_EQ(given, status) << route;
    EXPECT_THAT(answer.value("error", ""), HasSubstr(cause));
  }
  EXPECT_EQ(newest_records().size(), 4);
  EXPECT_EQ(call("GET", "status")["channels"], json::object());
  EXPECT_EQ(shell("find . -name '*.beadlog'").out, "");
  for (int i = 0; i < 3; ++i) call("POST", "recording"), call("DELETE", "recording");
  EXPECT_EQ(shell("ls data/run-*.beadlog | wc -l").out, "3\n");
}

TEST_F(Control, OtherOriginsNamesAndCallersWithoutTheTokenAreRefused) {
  write("token", "0123456789abcdef\n");
  start("address = '0', token_file = 'token', host_names = ['rig.example']");
  const std::string token = "-H 'Authorization: Bearer 0123456789abcdef' ";
  const std::vector<std::pair<std::string, int>> cases{
      {token, 200},
      {"", 401},
      {"-H 'Authorization: Bearer 0123456789abcdeg'", 401},
      {token + "-H 'Origin: " + url.substr(0, url.size() - 1) + "'", 200},
      {token + "-H 'Origin: http://127.0.0.1:1'", 403},
      {token + "-H 'Origin: null'", 403},
      {token + "-H 'Sec-Fetch-Site: cross-site'", 403},
      {token + "-H 'Host: RIG.example:80'", 200},
      {token + "-H 'Host: other.example'", 403}};
  for (const auto& [options, status] : cases)
    EXPECT_EQ(request("GET", "status", "", options).first, status) << options;
  // No interface has this address, so nothing would listen even if the refusal failed.
  must("sed -i \"s/^control.*/control = {address = '192.0.2.1:0'}/\" run.toml");
  EXPECT_THAT(shell("beadloop run run.toml").err,
              HasSubstr("is not loopback, so [control] needs a token_file"));
}

}  // namespace
}  // namespace beadloop::test
