// A string is either refused with an argument error, or gives a policy that can be drawn from.
#include <string>

#include "image/codec/bytes.h"
#include "op/image/policy/timm_policy.h"
#include "require.h"
#include "stoker/error.h"

namespace stoker {
namespace {

void check_policy(const std::string& text) try {
  const TimmPolicy policy = TimmPolicy::parse(text);
  require(!policy.choices.empty() && policy.draws >= 0, "there is something to draw");
  require(policy.weights.empty() || (policy.weights.size() == policy.choices.size() &&
                                     policy.draws <= std::ssize(policy.weights)),
          "a weighted set lasts for all the draws");
  require(policy.magnitude_std >= 0 && policy.largest_magnitude > 0, "magnitudes have a range");
  for (const auto& choice : policy.choices) {
    for (const TimmPolicy::Step& step : choice) {
      require(step.probability >= 0 && step.probability <= 1 && step.magnitude >= 0,
              "a step has a chance and a magnitude");
    }
  }
} catch (const Error& error) {
  require(error.kind() == ErrorKind::argument, "a bad string is an argument error");
}

}  // namespace

// The prefixes get it past the policy's name, so it needs no seeds.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const char* prefix : {"", "rand-", "rand-t3aw-n", "v0r-mstd"}) {
    check_policy(prefix + std::string(as_text({data, size})));
  }
  return 0;
}

}  // namespace stoker
