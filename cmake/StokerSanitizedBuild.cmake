# Shortens the sanitizers' builds of the tests, which CI makes from cold each time.

set(common_headers
  <algorithm> <array> <atomic> <cmath> <functional> <map> <memory> <mutex> <optional> <span>
  <string> <vector> <fmt/core.h>)
target_precompile_headers(stoker_engine PRIVATE ${common_headers})
target_precompile_headers(stoker_tests PRIVATE ${common_headers} <filesystem> <gtest/gtest.h>)

# The tests of codecs and kernels run on one thread, where there is no race to find.
if(STOKER_SANITIZE STREQUAL thread)
  get_target_property(test_sources stoker_tests SOURCES)
  list(FILTER test_sources EXCLUDE REGEX "/tests/cpp/(codec|pixels)/[^/]*_test.cpp$")
  set_target_properties(stoker_tests PROPERTIES SOURCES "${test_sources}")
endif()
