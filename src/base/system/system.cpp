#include "base/system/system.h"

#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>
#if defined(__linux__) && defined(__aarch64__)
#include <asm/hwcap.h>
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <atomic>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <new>
#include <thread>

#include "base/system/local_ranks.h"

namespace stoker {
namespace {

int64_t read_clock(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::atomic<uint64_t> fork_count = 0;
[[maybe_unused]] const int kCountsForks = pthread_atfork(nullptr, nullptr, [] { ++fork_count; });

// cgroup v2 has "QUOTA PERIOD" or "max PERIOD" in one file; v1 has two files, and -1 for no quota.
std::optional<double> quota_in(const std::string& folder) {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

// Counts the CPUs that a process may run on, or returns 0 if unknown. Process 0 is this one.
int cpus_of([[maybe_unused]] pid_t process) {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(process, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return 0;
}

// Counts the CPUs that a launcher may have divided among the ranks, or returns 0 if unknown.
int cpu_pool_of(Launcher launcher) {
  if (launcher == Launcher::other) return 0;
  if (launcher == Launcher::torchrun) return cpus_of(getppid());
  const char* slurm_cpus =
      launcher == Launcher::slurm ? std::getenv("SLURM_CPUS_ON_NODE") : nullptr;
  // The parent may be a script that is pinned too. Process 1 has all of a container's CPUs.
  return slurm_cpus != nullptr ? static_cast<int>(std::strtol(slurm_cpus, nullptr, 10))
                               : cpus_of(1);
}

}  // namespace

int64_t wall_nanoseconds() { return read_clock(CLOCK_MONOTONIC); }
int64_t thread_cpu_nanoseconds() { return read_clock(CLOCK_THREAD_CPUTIME_ID); }
uint64_t process_generation() { return fork_count.load(std::memory_order_relaxed); }

std::optional<int64_t> thread_sleeps() {
#ifdef __linux__
  if (rusage usage{}; getrusage(RUSAGE_THREAD, &usage) == 0) return usage.ru_nvcsw;
#endif
  return std::nullopt;
}

void* map_pages(size_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
#ifdef __linux__
  if (bytes >= (4 << 20)) madvise(pages, bytes, MADV_HUGEPAGE);
#endif
  return pages;
}

void unmap_pages(void* pages, size_t bytes) { munmap(pages, bytes); }

void become_background_thread(const char* name) {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGALRM, SIGCHLD}) sigaddset(&signals, signal);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
#ifdef __linux__
  pthread_setname_np(pthread_self(), name);
  // A batch thread gets its full share of the CPU, but does not preempt the thread that wakes it.
  const sched_param priority{};
  pthread_setschedparam(pthread_self(), SCHED_BATCH, &priority);
#elif defined(__APPLE__)
  pthread_setname_np(name);
#endif
}

FileTimes times_of(const struct stat& status) {
#ifdef __APPLE__
  return {status.st_mtimespec, status.st_ctimespec, status.st_atimespec};
#else
  return {status.st_mtim, status.st_ctim, status.st_atim};
#endif
}

bool has_crc_instruction() {
#if defined(__x86_64__)
  return __builtin_cpu_supports("sse4.2") != 0;
#elif defined(__aarch64__) && defined(__linux__)
  return (getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
#elif defined(__aarch64__) && defined(__APPLE__)
  return true;
#else
  return false;
#endif
}

int affinity_cpus() {
  if (const int allowed = cpus_of(0); allowed > 0) return allowed;
  return std::max(1, static_cast<int>(std::thread::hardware_concurrency()));
}

std::optional<double> quota_cpus(const std::string& root) {
  std::optional<double> tightest;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is NUMBER:CONTROLLERS:PATH, with no controllers in v2.
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':') + 1;
    const size_t second = line.find(':', first);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first, second - first);
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) {
      continue;
    }
    const std::string mount = root + "/sys/fs/cgroup" + (controllers.empty() ? "" : "/cpu");
    for (std::string path = line.substr(second + 1);; path.erase(path.rfind('/'))) {
      if (const auto quota = quota_in(mount + path)) {
        tightest = std::min(*quota, tightest.value_or(*quota));
      }
      if (path.find('/') == std::string::npos) break;
    }
  }
  return tightest;
}

int default_thread_count() {
  const int allowed = affinity_cpus();
  const LocalRanks ranks = find_local_ranks();
  const double pool = std::max(allowed, cpu_pool_of(ranks.launcher));
  double share = std::min<double>(allowed, pool / ranks.count);
  if (const auto quota = quota_cpus()) share = std::min(share, *quota / ranks.count);
  return std::max(1, static_cast<int>(std::floor(share)));
}

}  // namespace stoker
