/* An update can happen in place only if it is its target's last reader. Where the program reads the
 * old array afterwards, the update is put off, with all that depends on it, to the end. */
#include "fusion/grouping.h"

static bool overwrites_a_live_array(const HloInstruction *instruction, const int *last_readers)
{
    if (instruction->op != HLO_FUSION)
        return false;
    for (int k = 0; k < fusion_target_count(instruction->callees[0]->root); k++)
        if (last_readers[under_reshapes(instruction->operands[k])->id] > instruction->id)
            return true;
    return false;
}

void grouping_delay_updates(Arena *arena, HloComputation *computation)
{
    HloInstructions *instructions = &computation->instructions;
    int *last_readers = ARENA_ARRAY(arena, int, instructions->count);
    for (int i = 0; i < instructions->count; i++) {
        const HloInstruction *reader = instructions->at[i];
        for (int k = 0; reader != computation->root && k < reader->operand_count; k++)
            last_readers[under_reshapes(reader->operands[k])->id] = i;
    }

    bool *is_delayed = ARENA_ARRAY(arena, bool, instructions->count);
    HloInstructions delayed = {0};
    bool effect_is_delayed = false;
    int count = 0;
    for (int i = 0; i < instructions->count; i++) {
        HloInstruction *instruction = instructions->at[i];
        is_delayed[i] = overwrites_a_live_array(instruction, last_readers) ||
                        (effect_is_delayed && hlo_has_effect(instruction));
        for (int k = 0; k < instruction->operand_count; k++)
            is_delayed[i] |= is_delayed[instruction->operands[k]->id];
        if (is_delayed[i]) {
            effect_is_delayed = effect_is_delayed || hlo_has_effect(instruction);
            VECTOR_PUSH(arena, &delayed, instruction);
        } else {
            instructions->at[count++] = instruction;
        }
    }
    for (int i = 0; i < delayed.count; i++)
        instructions->at[count++] = delayed.at[i];
    for (int i = 0; i < count; i++)
        instructions->at[i]->id = i;
}
