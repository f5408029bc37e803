#include "stoker/value.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace stoker {
namespace {

TEST(Value, SurvivesJson) {
  const Value value = Dict{{"z", List{1, 2.0, -0.1, true, Value()}}, {"a", "Äpfel \"x\""}};
  EXPECT_EQ(Value::from_json(value.to_json()), value);
  EXPECT_NE(Value(1), Value(1.0));
}

TEST(Value, SaysWhatJsonCannotHold) {
  const Value tensor = Tensor::allocate(DType::uint8, {2});
  EXPECT_TRUE(fails_with(ErrorKind::argument, "uint8 array (2,)", [&] { tensor.to_json(); }));
}

TEST(Value, RefusesBrokenAndDeepJson) {
  EXPECT_TRUE(fails_with(ErrorKind::decode, "line 2", [] { Value::from_json("{\n,"); }));
  EXPECT_TRUE(fails_with(ErrorKind::decode, "64 levels",
                         [] { Value::from_json(std::string(100000, '[')); }));
}

}  // namespace
}  // namespace stoker
