// A pipeline has one order, one list of ops and one batch size, wherever their steps were written.
// These checks refuse a sequence of steps that would read as something else. They are made when a
// step is added, and not when a saved pipeline is opened, since that keeps the meaning it had.
#pragma once

#include "pipeline/pipeline_spec.h"

namespace stoker {

void check_step_order(const Tagged& step, const PipelineSpec& before);

// The checks that need the step's ops to have been bound.
void check_step_result(const PipelineSpec& before, const PipelineSpec& after);

// Steps that choose samples see the source's values, so no op may have changed the column.
void check_unchanged(const PipelineSpec& spec, const std::string& column, std::string_view step);

}  // namespace stoker
