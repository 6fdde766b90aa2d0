/* HLO's element types and elementwise ops, built out of the kernel IR's few types. */
#pragma once

#include "hlo/module.h"
#include "kir/builder.h"

/* One element in each lane. A pred is a pred. A narrow integer is extended to i32. A float narrower
 * than f32 is its bits in an i32, so that moving it changes nothing. A complex number is two
 * floats, which need not have the same number of lanes; for any other type `parts[1]` is NULL. */
typedef struct {
    ElementType type;
    KirValue *parts[2];
} Element;

KirScalar element_scalar(ElementType type);
/* The widest scalar, in bytes, that holding or computing `instruction` needs: 4 or 8. */
int element_width(const HloInstruction *instruction);
/* What one element of an op costs by itself, in simple instructions. */
int64_t element_op_cost(const HloInstruction *instruction);

/* One lane, from the bytes of one element. */
Element element_constant(KirBuilder *builder, ElementType type, const void *bytes);
/* An i32 or i64 index as a number of `type`. */
Element element_from_index(KirBuilder *builder, ElementType type, KirValue *index);
Element element_convert(KirBuilder *builder, Element element, ElementType type);
Element element_select(KirBuilder *builder, KirValue *predicate, Element on_true, Element on_false);

/* An ELEMENTWISE instruction, or a bitcast-convert that keeps the width. The result may have
 * one lane though an operand has more. */
Element element_apply(KirBuilder *builder, const HloInstruction *instruction,
                      const Element *operands);
/* An arithmetic op on two elements of one type. */
Element element_binary(HloOp op, Element a, Element b);
/* A product that only a sum will take, and the step of that sum, which need not round it. */
Element element_term(Element a, Element b);
Element element_add_term(Element sum, Element term);
/* An integer whose signed order is the element's total order. Not for complex numbers. */
KirValue *element_order_key(KirBuilder *builder, Element element);

/* Whether `computation` is only elementwise ops on scalars, as a reducer usually is. */
bool element_can_call(const HloComputation *computation);
/* The greatest element_width() in it. */
int element_call_width(const HloComputation *computation);
/* Applies such a computation. It gives one result for each leaf of its root. */
void element_call(KirBuilder *builder, const HloComputation *computation, const Element *arguments,
                  Element *out_results);
/* The same, giving the value of each instruction by its id. */
void element_call_all(KirBuilder *builder, const HloComputation *computation,
                      const Element *arguments, Element *out_values);

/* Where each lane's element is: `stride` elements apart from `address`, or else at `offsets` from
 * it. With one lane, the stride is ignored. */
typedef struct {
    KirValue *address;
    int lanes, count;
    int64_t stride;
    KirValue *offsets; /* loads only; or NULL. Twice a complex number's must fit their type. */
    KirValue *mask;    /* loads only; or NULL */
    bool invariant;
} ElementPlace;

Element element_zero(KirBuilder *builder, ElementType type);
Element element_load(KirBuilder *builder, ElementType type, ElementPlace place);
void element_store(KirBuilder *builder, Element element, ElementPlace place);
