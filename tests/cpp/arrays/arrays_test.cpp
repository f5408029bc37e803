// The Python tests hold these to NumPy; here the sanitizers watch their memory and threads.
#include <gtest/gtest.h>

#include <numeric>
#include <set>

#include "base/random.h"
#include "image/kernel/columns.h"
#include "pixels/rendering.h"
#include "stoker/stoker.h"

namespace stoker {
namespace {

Tensor counting_floats(const Shape& shape) {
  Tensor values = Tensor::allocate(DType::float32, shape);
  std::iota(values.as<float>(), values.as<float>() + shape.elements(), 0.0F);
  return values;
}

TEST(Arrays, BalancedBatchesHoldTheRowsOfDistinctClasses) {
  constexpr int64_t kWidth = 70'001;  // written past the cache, and at every alignment
  const Tensor labels = Tensor::allocate(DType::int64, {20});
  for (int64_t i = 0; i < 20; ++i) labels.as<int64_t>()[i] = i % 5 * 1'000'000;
  const Dict fields = {{"x", counting_floats({20, kWidth})}, {"label", labels}};
  const Pipeline pipeline =
      Pipeline::open("arrays", {{"fields", fields}})
          .then("balanced", {{"classes_per_batch", 3}, {"examples_per_class", 2}, {"steps", 6}})
          .select({"x", "index"});
  Loader loader(pipeline, {{"threads", 2}});
  for (const Batch& batch : loader) {
    const int64_t* indices = batch["index"].tensor.as<int64_t>();
    EXPECT_EQ(std::set({indices[0] % 5, indices[2] % 5, indices[4] % 5}).size(), 3U);
    for (int64_t row = 0; row < 6; ++row) {
      EXPECT_EQ(indices[row] % 5, indices[row ^ 1] % 5);
      EXPECT_NE(indices[row], indices[row ^ 1]);
      const float* values = batch["x"].tensor.row(row).as<float>();
      int64_t right = 0;
      while (right < kWidth && values[right] == indices[row] * kWidth + right) ++right;
      EXPECT_EQ(right, kWidth);
    }
  }
}

TEST(Arrays, ColumnGroupsOfWindowsStayInsideTheirRows) {
  Rng rng(1);
  for (int trial = 0; trial < 40; ++trial) {
    const int width = rng.integer(1, 40);
    const int length = rng.integer(1, 20);
    List columns;
    for (int run = rng.integer(1, 3); run > 0; --run) {
      const int first = rng.integer(0, width - 1);
      const int last = rng.integer(first, width - 1);
      for (int column = first; column <= last; ++column) columns.emplace_back(column);
    }
    const Pipeline pipeline =
        Pipeline::open("windows",
                       {{"sequences", List{counting_floats({40, width})}}, {"length", length}})
            .shuffle(trial)
            .map({Op("GatherColumns", {{"groups", Dict{{"part", columns}}}})})
            .select({"part", "start"})
            .batch(16);
    Loader loader(pipeline, {{"threads", 2}});
    for (const Batch& batch : loader) {
      const Tensor& starts = batch["start"].tensor;
      const float* value = batch["part"].tensor.as<float>();
      for (int64_t row = 0; row < starts.shape[0] * length; ++row) {
        const int64_t step = starts.as<int64_t>()[row / length] + row % length;
        for (const Value& column : columns) ASSERT_EQ(*value++, step * width + *column.integer());
      }
    }
  }
}

TEST(Arrays, ColumnsArePickedAtEverySizeAndAlignment) {
  on_every_target([] {
    Rng rng(2);
    for (int trial = 0; trial < 600; ++trial) {
      const size_t element = size_t{1} << rng.integer(0, 4);
      const int width = rng.integer(1, 70);
      const int rows = rng.integer(1, 40);
      std::vector<std::byte> in(element * width * rows);
      for (std::byte& byte : in) byte = static_cast<std::byte>(rng.bits());
      const auto groups = static_cast<size_t>(rng.integer(1, 3));
      std::vector<std::vector<std::byte>> expected(groups);
      std::vector<std::vector<std::byte>> out(groups);
      std::vector<ColumnPicker> pickers;
      pickers.reserve(groups);
      std::vector<ColumnPicker::Output> outputs;
      for (size_t group = 0; group < groups; ++group) {
        std::vector<int64_t> columns;
        for (int run = rng.integer(1, 4); run > 0; --run) {
          const int first = rng.integer(0, width - 1);
          const int last = rng.integer(first, width - 1);
          for (int column = first; column <= last; ++column) columns.push_back(column);
        }
        const size_t skipped = element * rng.integer(0, 64);
        expected[group].resize(skipped);
        for (int64_t row = 0; row < rows; ++row) {
          for (const int64_t column : columns) {
            const std::byte* value = &in[(row * width + column) * element];
            expected[group].insert(expected[group].end(), value, value + element);
          }
        }
        out[group].resize(expected[group].size());
        outputs.push_back({&pickers.emplace_back(columns, width, element), &out[group][skipped]});
      }
      for (int first = 0, end = 0; first < rows; first = end) {
        end = rng.integer(first + 1, rows);
        ColumnPicker::pick({in.data(), rows, trial % 2 == 0}, outputs, first, end);
      }
      ColumnPicker::finish_writing();
      ASSERT_EQ(out, expected) << "trial " << trial;
    }
  });
}

}  // namespace
}  // namespace stoker
