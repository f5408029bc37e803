#include "base/system/local_ranks.h"

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>

namespace stoker {
namespace {

std::atomic<int> stated_local_ranks = 0;

}  // namespace

LocalRanks find_local_ranks() {
  if (const int stated = stated_local_ranks; stated > 0) return {stated};
  for (const auto& [name, launcher] : {std::pair("LOCAL_WORLD_SIZE", Launcher::torchrun),
                                       std::pair("OMPI_COMM_WORLD_LOCAL_SIZE", Launcher::mpi),
                                       std::pair("MPI_LOCALNRANKS", Launcher::mpi),
                                       std::pair("SLURM_STEP_TASKS_PER_NODE", Launcher::slurm)}) {
    const char* text = std::getenv(name);
    const auto count = text != nullptr ? std::strtol(text, nullptr, 10) : 0;
    if (count > 0) return {static_cast<int>(std::min<int64_t>(count, 1 << 16)), launcher};
  }
  return {};
}

void set_local_ranks(std::optional<int> count) { stated_local_ranks = count.value_or(0); }

}  // namespace stoker
