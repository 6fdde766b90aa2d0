#include "hlo/analysis/reshape_map.h"

#include "hlo/build/builder.h"

int reshape_groups(IntList from, IntList to, ReshapeGroup *out_groups)
{
    int count = 0, i = 0, j = 0;
    int64_t from_size = 1, to_size = 1;
    ReshapeGroup group = {0};
    while (i < from.count || from_size != to_size) {
        if (from_size <= to_size) {
            group.from |= (DimSet)(from.at[i] != 1) << i;
            from_size *= from.at[i++];
        } else {
            group.to |= (DimSet)(to.at[j] != 1) << j;
            to_size *= to.at[j++];
        }
        if (from_size == to_size && group.from) {
            out_groups[count++] = group;
            group = (ReshapeGroup){0};
        }
    }
    return count;
}

DimSet reshape_origins(const HloInstruction *reshape, int64_t *out_origins)
{
    ReshapeGroup groups[MAX_RANK];
    int count = reshape_groups(hlo_dims(reshape->operands[0]), hlo_dims(reshape), groups);
    DimSet others = dim_set_of_units(reshape->shape);
    for (int i = 0; i < count; i++) {
        if (__builtin_popcountll(groups[i].from) == 1 && __builtin_popcountll(groups[i].to) == 1)
            out_origins[__builtin_ctzll(groups[i].to)] = __builtin_ctzll(groups[i].from);
        else
            others |= groups[i].to;
    }
    return others;
}
