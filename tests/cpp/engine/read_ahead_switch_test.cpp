#include "engine/read_ahead_switch.h"

#include <gtest/gtest.h>

namespace stoker {
namespace {

int prompt_groups_until_off(ReadAheadSwitch& read_ahead) {
  int groups = 0;
  for (; read_ahead.is_on(); ++groups) read_ahead.note_group(false);
  return groups;
}

TEST(ReadAheadSwitch, ComesBackAtOnceAndStaysLongerEachTime) {
  ReadAheadSwitch read_ahead;
  EXPECT_FALSE(read_ahead.is_on());
  for (int i = 0; i < 100; ++i) read_ahead.note_group(i % 10 == 9);
  const int first = prompt_groups_until_off(read_ahead);
  EXPECT_GE(first, 10);
  read_ahead.note_group(true);
  EXPECT_EQ(prompt_groups_until_off(read_ahead), 2 * first);
}

}  // namespace
}  // namespace stoker
