// Every call that POSIX does not cover is behind this header.
#pragma once

#include <sys/stat.h>

#include <cstddef>
#include <cstdint>
#include <ctime>
#include <optional>
#include <string>

namespace stoker {

int64_t wall_nanoseconds();
int64_t thread_cpu_nanoseconds();

// Counts the calling thread's voluntary context switches, if the system reports them.
std::optional<int64_t> thread_sleeps();

// Returns a number that differs between a process and its forked child, without a system call.
uint64_t process_generation();

// Maps anonymous pages, using huge pages for large sizes.
void* map_pages(size_t bytes);
void unmap_pages(void* pages, size_t bytes);

// Names the calling thread, blocks its signals, and keeps it from preempting the training thread.
void become_background_thread(const char* name);

// When a file's content was last modified, when its status last changed, and when it was used.
struct FileTimes {
  timespec modified;
  timespec changed;
  timespec accessed;
};
FileTimes times_of(const struct stat& status);

// Whether the processor has an instruction for CRC-32C.
bool has_crc_instruction();

// The CPUs that this process may run on.
int affinity_cpus();

// The tightest CPU quota of this cgroup and its ancestors. `root` prefixes /proc and /sys.
std::optional<double> quota_cpus(const std::string& root = "");

// This process's share of the CPUs that affinity and the quota allow the ranks on this machine.
int default_thread_count();

}  // namespace stoker
