// The ranks that share this machine's CPUs.
#pragma once

#include <cstdint>
#include <optional>

namespace stoker {

// The launcher determines whether each rank may be pinned to its own CPUs, and from which pool.
enum class Launcher : uint8_t { other, torchrun, mpi, slurm };

struct LocalRanks {
  int count = 1;
  Launcher launcher = Launcher::other;
};

// Returns the count given to set_local_ranks(), or else reads the launcher's environment variables.
LocalRanks find_local_ranks();

// Overrides the environment variables, as Lightning needs. An empty `count` removes the override.
void set_local_ranks(std::optional<int> count);

}  // namespace stoker
