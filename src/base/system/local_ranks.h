// The ranks that share this machine's CPUs.
#pragma once

#include <cstdint>
#include <optional>

namespace stoker {

// It decides whether the ranks may have been pinned to CPUs of their own, and from which pool.
enum class Launcher : uint8_t { other, torchrun, mpi, slurm };

struct LocalRanks {
  int count = 1;
  Launcher launcher = Launcher::other;
};

// What set_local_ranks() was last given, or else what a launcher's variables say.
LocalRanks find_local_ranks();

// For a host that knows better than the variables, as under Lightning. Empty asks them again.
void set_local_ranks(std::optional<int> count);

}  // namespace stoker
