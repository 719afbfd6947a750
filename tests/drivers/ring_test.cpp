// Labels of all: threads
#include <sys/syscall.h>

#include <csignal>

#include "drivers/guarded_mapping.hpp"
#include "support/with_camera.hpp"

namespace beadloop::test {
namespace {

using testing::HasSubstr;

using Ring = WithCamera;

// Labels: emulated
TEST_F(Ring, KnowsWhenTheLentFrameIsOverwritten) {
  end = std::make_unique<RingEnd>(at("ring"));
  open();
  number_of(1);
  send(2);
  send(3);
  EXPECT_TRUE(camera->intact());
  beadloop_ring_begin(&static_cast<RingEnd&>(*end).ring);
  EXPECT_FALSE(camera->intact());
  EXPECT_EQ(receive().number, 3);
}

TEST_F(Ring, FollowsIdsThatRestartALittleWayBack) {
  end = std::make_unique<RingEnd>(at("ring"));
  open();
  const std::uint64_t first = number_of(20);
  time_ns -= 1'000'000;
  end->send(0, 1, time_ns, false);
  settle();
  end->send(++mark, 2, time_ns += 1000, false);
  EXPECT_EQ(receive().number, first + 2);
}

// Labels: emulated
TEST_F(Ring, OutlivesBeingCutShortAndComesBack) {
  end = std::make_unique<RingEnd>(at("ring"));
  open();
  for (const int bytes : {4096, 0}) {
    send(1);
    const Frame lent = receive();
    std::filesystem::resize_file(at("ring"), bytes);
    EXPECT_THAT(to_floats(lent.image), testing::Each(0));
    EXPECT_FALSE(camera->intact());
    settle();
    end->set_plugged(false);
    end->set_plugged(true);
    returns = 0;
    ASSERT_TRUE(eventually([&] { return settle(), returns > 0; }));
  }
  number_of(1);
}

TEST_F(Ring, SaysWhyItCannotTrackInUncachedMemoryAndLeavesOtherFaultsAlone) {
  end = std::make_unique<RingEnd>(at("ring"));
  open();
  const auto fault_at = [](void* address) {
    siginfo_t fault{.si_signo = SIGBUS, .si_code = BUS_ADRALN};
    fault.si_addr = address;
    syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGBUS, &fault);
  };
  EXPECT_EXIT(fault_at(camera->pool()[1].data), testing::ExitedWithCode(2), "is not cached");
  EXPECT_DEATH(fault_at(&mark), "");
}

TEST_F(Ring, RefusesADmaBufferThatIsNotCoherentOrNotCached) {
  const auto verdict = [&](const char* coherent, const char* mode) {
    write("dma_coherent", coherent);
    write("sync_mode", mode);
    return refusal([&] { check_dma_buffer(at("")); });
  };
  EXPECT_THAT(verdict("0\n", "1\n"), HasSubstr("not coherent"));
  EXPECT_THAT(verdict("1\n", "5\n"), HasSubstr("not cached"));
  EXPECT_THAT(verdict("1\n", "1\n"), HasSubstr("accepted"));
}

// A pipe, like XDMA, can only be read, and gives a frame in pieces.
TEST_F(Ring, IsFedByTheExampleFromADeviceThatCannotBeMapped) {
  must("mkfifo device");
  const Background feeder(*this, "exec ring-from-device device ring 56 40 12");
  const File device(std::fopen(at("device").c_str(), "w"));
  camera = open_ring({.device = at("ring")}, {&clock});
  camera->start();
  for (mark = 0, time_ns = 0; mark < 3; ++mark) {
    const Image image = marked(mark);
    for (int y = 0; y < 40; ++y) {
      std::fwrite(image.view().row(y), 2, 56, device.get());
      std::fflush(device.get());
    }
    EXPECT_EQ(receive().number, mark);
  }
}

TEST_F(Ring, AWriterLeavesAnyOtherFileAlone) {
  beadloop_ring ring{};
  EXPECT_EQ(beadloop_ring_open(&ring, write("thesis", "precious").c_str(), 64, 64, 8, 4), -1);
  EXPECT_EQ(read("thesis"), "precious");
}

}  // namespace
}  // namespace beadloop::test
