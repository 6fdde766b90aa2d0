/* A parameter's name as a path into its argument, and the ways in which people spell that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* How well the name of an archive's member spells the end of a parameter's name. */
typedef enum {
    PATH_UNLIKE,
    PATH_BUT_FOR_UNDERSCORES, /* layer_w, for params['layer']['w'] */
    PATH_SAME_KEYS,           /* layer/w, layer.w or ['layer']['w'] */
    PATH_IDENTICAL,
} PathLikeness;

typedef struct {
    PathLikeness likeness;
    size_t root_length; /* of the start of the parameter's name, which the member's leaves out */
} PathMatch;

PathMatch path_match(const char *parameter, const char *member);
/* Whether it is only what HLO text calls the parameter, such as %x.1. Its author may not know it.
 */
bool path_is_label(const char *parameter);
