// write_seeds FOLDER writes each fuzzer's first inputs into FOLDER/NAME.
#include <fmt/core.h>

#include "image/codec/jpeg/index_bundle.h"
#include "image/codec/seek_index_store.h"
#include "jpeg/scan_scripts.h"
#include "storage/file.h"
#include "support.h"

namespace stoker::jpeg::comparison {
namespace {

void write_seeds(const std::string& folder) {
  int count = 0;
  const auto write = [&](const char* fuzzer, const Bytes& seed) {
    write_atomically(fmt::format("{}/{}/seed-{}", folder, fuzzer, count++), seed);
  };

  Rng rng(0);
  for (int i = 0; i < 200; ++i) {
    Bytes file = make_jpeg(random_recipe(rng, i % 4 == 0 ? 100 : 36));
    if (i < 40) {
      const Bytes adobe = {0xFF, 0xEE, 0, 14, 'A', 'd', 'o', 'b', 'e', 0, 100, 0, 0, 0, 0, 1};
      Bytes head(file.begin(), file.begin() + parse_header(file)->scan_start);
      if (i % 2 == 0) head.insert(head.begin() + 2, adobe.begin(), adobe.end());
      write("jpeg_parser", head);
    }
    write("gpu_skim", file);
    // Spare data lets a changed stream still fill the image, and so reach the pixel kernels.
    if (i % 2 == 1) file.insert(file.end() - 2, 64, 0x24);
    write("jpeg_decoder", file);
  }
  // These have enough blocks to keep all streams busy, and to go round the ring that they write to.
  for (int i = 0; i < 12; ++i) {
    Recipe recipe = random_recipe(rng, 1);
    recipe = {{360, 280}, recipe.channels, 12, recipe.options, 40, recipe.seed};
    write("jpeg_decoder", make_jpeg(recipe));
  }
  for (int i = 0; i < 200; ++i) {
    Recipe recipe = random_recipe(rng, 36);
    // Only long rows of dense blocks can afford an index in so small a file.
    if (i % 4 == 0) recipe = {{200, 12}, recipe.channels, 97, recipe.options, 40, recipe.seed};
    write("jpeg_decoder", make_progressive(rng, recipe));
  }

  std::vector<KeyedIndex> indexes;
  for (const Bytes& file : indexed_files()) {
    SeekIndexStore store("", "");
    if (!BaselineDecoder(&store).index(file)) ProgressiveDecoder(&store).index(file);
    const uint64_t key = SeekIndexStore::key_of(file);
    indexes.push_back({key, store.find(key)});
    require(indexes.back().index != nullptr, "a seed's index is stored");
    write("seek_index", write_bundle({&indexes.back(), 1}));
  }
  write("seek_index", write_bundle(indexes));
}

}  // namespace
}  // namespace stoker::jpeg::comparison

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "usage: write_seeds FOLDER\n");
    return 2;
  }
  stoker::jpeg::comparison::write_seeds(argv[1]);
}
