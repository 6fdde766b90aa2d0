/* Collects a platform's trace spans, and writes them in the JSON format that Perfetto opens. */
#pragma once

#include "tool/peak.h"

typedef struct Timeline Timeline;

/* Listens until the scope is closed. */
xp_error *timeline_start(Scope *scope, const xh_device *device, Timeline **out_timeline);
/* Warns if there were more spans than it keeps. */
xp_error *timeline_write(Timeline *timeline, Peak peak, const char *path);
