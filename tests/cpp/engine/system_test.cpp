#include "base/system/system.h"

#include <gtest/gtest.h>

#include <atomic>

#include "base/fail.h"
#include "base/memory/buffer_pool.h"
#include "base/system/parallel.h"
#include "support/errors.h"
#include "support/scratch_folder.h"

namespace stoker {
namespace {

TEST(Quota, IsTheTightestOfTheAncestors) {
  const ScratchFolder root;
  root.write_text("proc/self/cgroup", "0::/pod/container\n");
  root.write_text("sys/fs/cgroup/pod/container/cpu.max", "max 100000\n");
  EXPECT_EQ(quota_cpus(root.path()), std::nullopt);
  root.write_text("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  root.write_text("sys/fs/cgroup/cpu.max", "800000 100000\n");
  EXPECT_EQ(quota_cpus(root.path()), 2.5);
}

TEST(Quota, ReadsVersionOneAtTheMountsRoot) {
  const ScratchFolder root;
  root.write_text("proc/self/cgroup", "5:cpuset:/docker/a\n4:cpu,cpuacct:/docker/a\n");
  root.write_text("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  root.write_text("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(quota_cpus(root.path()), std::nullopt);
  root.write_text("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(quota_cpus(root.path()), 3);
}

TEST(BufferPool, ReusesABufferOnlyAfterItsLastReferenceGoes) {
  BufferPool pool;
  Tensor whole = pool.lease(DType::float32, {4, 1 << 14});
  const std::byte* address = whole.data;
  Tensor row = whole.row(2);
  whole = {};
  const Tensor other = pool.lease(DType::float32, {4, 1 << 14});
  EXPECT_NE(other.data, address);
  row = {};
  EXPECT_EQ(pool.lease(DType::uint8, {1 << 18}).data, address);
}

TEST(ParallelFor, RunsEachItemOnceAndRethrowsTheFirstError) {
  std::atomic<int64_t> sum = 0;
  parallel_for(1000, 4, [&](int64_t i) { sum += i; });
  EXPECT_EQ(sum, 499'500);
  const auto fail_from_ten = [](int64_t i) {
    if (i >= 10) fail(ErrorKind::read, "item {}.", i);
  };
  EXPECT_TRUE(
      fails_with(ErrorKind::read, "item 10.", [&] { parallel_for(1000, 4, fail_from_ten); }));
}

}  // namespace
}  // namespace stoker
