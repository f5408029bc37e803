// The whole public API.
#pragma once

#include "stoker/batch.h"
#include "stoker/error.h"
#include "stoker/loader.h"
#include "stoker/op.h"
#include "stoker/pipeline.h"
#include "stoker/tensor.h"
#include "stoker/value.h"
#include "stoker/warning.h"
