/* Elements in variables, and elements moved between lanes. */
#pragma once

#include "emit/element/element.h"

Element lanes_splat(KirBuilder *builder, Element element, int lanes);
Element lanes_extract(KirBuilder *builder, Element element, int lane);
/* Lane i is lane `from[i]` of `a` followed by `b`, or anything if that is -1. */
Element lanes_shuffle(KirBuilder *builder, Element a, Element b, int lanes, const int64_t *from);
/* The even (0) or odd (1) lanes of `a`, followed by those of `b`. */
Element lanes_unzip(KirBuilder *builder, Element a, Element b, int lanes, int parity);
/* Each lane's number is xored with `distance`. */
Element lanes_exchange(KirBuilder *builder, Element element, int lanes, int distance);
/* Lane j of vector i becomes lane i of vector j. */
void lanes_transpose(KirBuilder *builder, Element *vectors, int lanes);
/* True in the first `count` lanes. */
KirValue *lanes_below(KirBuilder *builder, int lanes, int count);

/* A variable for each part of an element. */
typedef struct {
    Element parts;
} ElementVariable;

ElementVariable lanes_variable(KirBuilder *builder, Element initial, int lanes);
Element lanes_read(KirBuilder *builder, ElementVariable variable);
void lanes_write(KirBuilder *builder, ElementVariable variable, Element element);
