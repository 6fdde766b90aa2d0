/* A C host that makes a call again if it fails for lack of memory. The call must then work. */
#pragma once

#include <criterion/criterion.h>
#include <xla_host.h>

#include "hosts/allocation/failing_heap.h"

#define PERSIST(call) while (must_retry((call), #call))
#define FOUR_FLOATS(values) ((xp_literal){XP_F32, 1, four, (values)})

extern const int64_t four[1];
extern const xp_plugin *plugin;
extern const xh_device *on;
extern xp_buffer *argument; /* 1, 2, 3, 4 */

/* Consumes `error`. */
bool must_retry(xp_error *error, const char *call);
/* Loads the plugin and opens its device; and unloads it, once no device memory is in use. */
void begin(void);
void end(void);
/* Checks the last of the buffer's four floats, and releases it. */
void expect(xp_buffer *buffer, float last);
/* An xp_writer. */
xp_error *discard(void *context, const void *bytes, size_t size);
/* Registers the custom call "negate", of four floats. */
void register_negate(void);
