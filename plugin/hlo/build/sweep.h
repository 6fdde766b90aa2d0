/* The walks over a module that the passes share. */
#pragma once

#include "hlo/build/builder.h"

/* Returns what replaces `instruction`, or NULL if it does not apply. A rule that does not apply
 * builds nothing. */
typedef HloInstruction *Rule(HloBuilder *builder, HloInstruction *instruction);

/* Like an HloRewriter. `generation` is 0 for an original instruction, and for a new one it is one
 * more than that of the instruction that it helped to replace. If this returns NULL, the
 * instruction is in its final place. */
typedef HloInstruction *SweepVisitor(HloBuilder *builder, HloInstruction *instruction,
                                     int generation, void *context);

/* Like hlo_rewrite(), but also visits each instruction that the visitor builds, before any of its
 * users. So one sweep reaches a fixed point. Parameters are not visited. */
Status sweep_until_stable(HloComputation *computation, SweepVisitor *visitor, void *context,
                          bool *out_changed);

/* Applies `rule` throughout the module, callees first, and to what it builds as well. Removes what
 * that leaves dead. */
Status sweep_module(HloModule *module, Rule *rule, bool *out_changed);

/* Ends the sweep, with an error about `instruction`. */
void sweep_refuse(HloBuilder *builder, const HloInstruction *instruction, const char *reason);

bool sweep_contains(const HloComputation *computation, HloOp op);
