#include "host/inspection.hpp"
#include "support/files.hpp"
#include "support/network.hpp"

namespace beadloop::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

class Check : public InFolder {
 protected:
  void put(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories(at(name).parent_path());
    write(name, text + "\n");
  }

  /// All the advice on the clocks of core 4, for a host that has the test's folder as its root.
  [[nodiscard]] std::string advice() const {
    std::string all;
    for (const Observation& seen : Inspection(at("")).clocks({4})) {
      if (!seen.advice.empty()) all += fmt::format("{}: {};", seen.topic, seen.advice);
    }
    return all;
  }
};

TEST_F(Check, FindsAJetsonsFastestModeByItsNameAndItsClocksThatVary) {
  const std::string core = "sys/devices/system/cpu/cpu4/cpufreq/scaling_";
  const std::string gpu = "sys/class/devfreq/17000000.gpu/";
  put("etc/nv_tegra_release", "# R36 (release), REVISION: 4.3, GCID: 38968081");
  put("etc/nvpmodel.conf",
      "# < POWER_MODEL ID=9 NAME=MAXN_X >\n< POWER_MODEL ID=0 NAME=15W >\n< POWER_MODEL ID=2 NAME=MAXN_SUPER "
      ">\n"
      "< POWER_MODEL ID=3 NAME=7W >");
  put("var/lib/nvpmodel/status", "pmode:0000");
  put(core + "governor", "schedutil");
  put(core + "min_freq", "729600");
  put(core + "max_freq", "1728000");
  put(gpu + "min_freq", "306000000");
  put(gpu + "max_freq", "1020000000");
  EXPECT_THAT(advice(),
              ContainsRegex("core clocks: run 'jetson_clocks'.*'nvpmodel -m 2' for MAXN_SUPER;GPU clock"));
  put("var/lib/nvpmodel/status", "pmode:0002");
  put(core + "min_freq", "1728000");
  put(gpu + "min_freq", "1020000000");
  EXPECT_EQ(advice(), "");
}

TEST_F(Check, FindsASlowClockSourceAndSmallSocketBuffers) {
  put("sys/devices/system/clocksource/clocksource0/current_clocksource", "hpet");
  put("proc/sys/net/core/rmem_max", "212992");
  EXPECT_THAT(advice(), HasSubstr("clock source"));
  EXPECT_THAT(Inspection(at("")).socket_buffers(4194304).advice, HasSubstr("rmem_max=4194304"));
  EXPECT_EQ(Inspection(at("")).socket_buffers(200000).advice, "");
}

// Labels: slow
TEST_F(Check, TriesTheLoopWithoutSendingOrRecording) {
  const Consumer consumer;
  put("run.toml", fmt::format(R"(camera = {{driver = 'simulator', fps = 100}}
simulator = {{beads = 2}}
data = {{folder = 'data', record = true}}
realtime = {{priority = 0, lock_memory = false}}
consumer = [{{address = '{}'}}])",
                              consumer.address()));
  const Outcome outcome = shell("beadloop check run.toml --seconds 1");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  for (const char* line :
       {"system .*Linux", "GPU ", "socket buffers ", "priority +turned off", "latency +median [0-9]",
        "ok +tracking +2 beads on [^\n]*100.0% valid", "to change\n$"})
    EXPECT_THAT(outcome.out, ContainsRegex(line));
  EXPECT_THAT(consumer.datagrams(), testing::IsEmpty());
  EXPECT_FALSE(std::filesystem::exists(at("data")));
}

TEST_F(Check, EndsWithWhatKeepsTheRunFromWorking) {
  put("run.toml", "camera = {driver = 'ring', device = 'ring'}\nrealtime = {priority = 0}");
  const Outcome absent = shell("beadloop check run.toml");
  EXPECT_EQ(absent.status, 2);
  EXPECT_THAT(absent.out, ContainsRegex("clock source.*fails +camera +[^\n]*ring"));
  must("ring-from-device /dev/null ring 64 64 8");
  const Outcome silent = shell("beadloop check run.toml --seconds 0.2");
  EXPECT_EQ(silent.status, 1);
  EXPECT_THAT(silent.out, ContainsRegex("fails +frames +no whole frame came"));
}

}  // namespace
}  // namespace beadloop::test
