#include "support/rig.hpp"

namespace snug {
namespace {

// Another thread trims while the driver is deciding.
struct TrimDuringReset : testing::Test {
  void SetUp() override {
    rig.free(rig.allocate(32 * mib));
    // The heap learns that the segment is idle. The reset of a busy device leaves it cached.
    rig.streams.synchronize(nullptr);
    trim(rig.allocator, 32 * mib);
    announce({.what = Sighting::What::context_ends, .backend = "sim", .busy = true});
    trim(rig.allocator, 0);
  }

  static void tell(Sighting::What what) { announce({.what = what, .backend = "sim"}); }

  Rig rig{{}, with_segments};
};

TEST_F(TrimDuringReset, TheMemoryGoesBackOnceTheResetIsRefused) {
  // Had the reset happened, the address might be somebody else's by now.
  EXPECT_EQ(rig.outstanding().page_bytes, 32 * mib);
  tell(Sighting::What::context_kept);
  EXPECT_EQ(rig.outstanding().page_bytes, 0);
}

TEST_F(TrimDuringReset, AReleaseThatFailsIsNotForgotten) {
  rig.machine->inject(sim::Call::release, 0);
  EXPECT_TRUE(fails(Cause::driver, "injected", [] { tell(Sighting::What::context_kept); }));
  EXPECT_EQ(rig.outstanding().page_bytes, 32 * mib);
  trim(rig.allocator, 0);
  EXPECT_EQ(rig.outstanding().page_bytes, 0);
}

}  // namespace
}  // namespace snug
