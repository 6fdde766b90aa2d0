/* Element types, and single elements as numbers and as text. */
#pragma once

#include <stdio.h>

#include "float_format.h"
#include "tool/scope.h"

typedef enum {
    KIND_NONE,
    KIND_PRED,
    KIND_SIGNED,
    KIND_UNSIGNED,
    KIND_FLOAT,
    KIND_COMPLEX
} TypeKind;

typedef struct {
    const char *name;
    TypeKind kind;
    FloatFormat format; /* any other type has only its bits */
} TypeFacts;

enum { LAST_TYPE = XP_F8E5M3FNU };

/* A type that a later ABI adds has KIND_NONE. */
const TypeFacts *type_facts(xp_type type);
int type_size(xp_type type);
/* The type of a complex number's parts; any other type is its own. */
xp_type type_part(xp_type type);
/* Zero if there is none of that name. */
xp_type type_named(const char *name, size_t length);

/* These take any type but a complex one. An integer's bits are extended by its sign. */
uint64_t element_read_bits(xp_type type, const void *element);
double element_value(xp_type type, const void *element);
/* A float rounds to nearest even. An integer must fit. */
void element_write(xp_type type, void *element, double value);

/* What this prints reads back as the same value. JSON has strings for nan and inf. */
void element_print(FILE *file, xp_type type, const void *element, bool as_json);
/* Reads one element at `*text`, and moves past it. */
xp_error *element_parse(const char **text, xp_type type, void *element);
