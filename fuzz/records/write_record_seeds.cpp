// write_record_seeds FOLDER writes each fuzzer's first inputs into FOLDER/NAME.
#include "record/format/example.h"
#include "record/format/shard_format.h"
#include "record/format/wire.h"
#include "records/tar_writer.h"
#include "storage/file.h"

namespace stoker {
namespace {

std::string wrapped(char tag, const std::string& content) {
  std::string field(1, tag);
  append_delimited(field, content);
  return field;
}

void write_record_seeds(const std::string& folder) {
  int count = 0;
  const auto write = [&](const char* fuzzer, const std::string& seed) {
    write_atomically(fmt::format("{}/{}/seed-{}", folder, fuzzer, count++), as_file_bytes(seed));
  };
  const std::array<int64_t, 2> integers = {300, -1};
  const std::array<float, 4> floats = {0.5, 1, 2, 3};
  const Tensor text = Tensor::copy_of(DType::uint8, {2}, "12");
  const std::string example =
      encode_example({{"i", Tensor::copy_of(DType::int64, {2}, integers.data())},
                      {"f", Tensor::copy_of(DType::float32, {4}, floats.data())},
                      {"s", List{text}},
                      {"l", List{text, text}}});
  std::vector<std::string> messages = {example};
  for (const std::string& step : {wrapped('\x1a', "\x08\x01"),
                                  wrapped('\x0a', wrapped('\x0a', "a") + wrapped('\x0a', "bc"))}) {
    const std::string steps = wrapped('\x0a', step) + wrapped('\x0a', step + step);
    messages.push_back(
        wrapped('\x12', wrapped('\x0a', wrapped('\x0a', "q") + wrapped('\x12', steps))));
  }
  for (const std::string& message : messages) {
    write("example", std::string{'\0', static_cast<char>(message.size())} + message + message);
    write("tfrecord", frame_tfrecord(message) + frame_tfrecord("") + frame_tfrecord(example));
  }
  for (const std::string header : {"{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }",
                                   "{'descr': '<f8', 'fortran_order': False, 'shape': (), }"}) {
    std::string file("\x93NUMPY\x01\x00", 8);
    append_little(file, header.size(), 2);
    write("npy", file + header + std::string(12, 'x'));
  }
  const std::string first = tar_entry("a.jpg", "image") + tar_entry("b.jpg", "");
  write("tar", first + tar_entry("a.cls", "1") + std::string(1024, '\0'));
  write("tar", tar_entry("x", "14 path=c.png\n10 size=3\n", 'x') + tar_entry("y", "abc"));
  write("tar", tar_entry("x", "long/name.txt", 'L') + first);
  write("tar", tar_entry("x", "", 'g') + tar_entry("d/", "", '5') + tar_entry("._a.jpg", ""));
}

}  // namespace
}  // namespace stoker

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "usage: write_record_seeds FOLDER\n");
    return 2;
  }
  stoker::write_record_seeds(argv[1]);
}
