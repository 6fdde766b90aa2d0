#pragma once

#include "passes/pipeline.h"

PassFunction pass_split_scatters;
