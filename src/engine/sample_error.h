#pragma once

#include <exception>
#include <string>

#include "source/source.h"

namespace stoker {

enum class FailedIn : uint8_t { reading, ops };

// Whether the fault lies in the sample's data, so that on_error applies.
bool is_bad_sample(const std::exception_ptr& error, FailedIn stage);
bool is_timeout(const std::exception_ptr& error);

// The same error, saying which sample it concerns.
std::exception_ptr name_sample_in(const std::exception_ptr& error, FailedIn stage,
                                  const std::string& sample);

// The same error with another line.
std::exception_ptr add_line_to(const std::exception_ptr& error, const std::string& line);

// What to do about bad samples in this source.
std::string bad_sample_advice(const Source& source);

}  // namespace stoker
