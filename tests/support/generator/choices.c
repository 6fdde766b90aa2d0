/* Random choices, recorded in the script or played back from it. */
#include "support/generator/generator.h"

int64_t choose(Generator *g, int64_t count)
{
    Script *script = g->cursor.script;
    if (g->random)
        VECTOR_PUSH(g->arena, &script->choices, random_between(g->random, 0, count - 1));
    int next = g->cursor.next_choice++;
    return next < script->choices.count ? script->choices.at[next] % count : 0;
}

int64_t choose_between(Generator *g, int64_t low, int64_t high)
{
    return low + choose(g, high - low + 1);
}

bool one_in(Generator *g, int count)
{
    return choose(g, count) == count - 1;
}

Cursor enter_step(Generator *g)
{
    Script *script = g->cursor.script;
    if (g->random)
        VECTOR_PUSH(g->arena, &script->steps, ARENA_NEW(g->arena, Script));
    int next = g->cursor.next_step++;
    Cursor outer = g->cursor;
    g->cursor =
        (Cursor){next < script->steps.count ? script->steps.at[next] : ARENA_NEW(g->arena, Script)};
    return outer;
}

ElementType choose_type(Generator *g)
{
    static const ElementType usual[] = {
        TYPE_F32, TYPE_F32, TYPE_F32,  TYPE_F32, TYPE_F32, TYPE_F32, TYPE_S32, TYPE_S32,
        TYPE_F64, TYPE_F64, TYPE_BF16, TYPE_F16, TYPE_U32, TYPE_S64, TYPE_U8,  TYPE_C64,
    };
    return one_in(g, 3) ? (ElementType)choose(g, TYPE_C128 + 1) : CHOOSE_FROM(g, usual);
}

ElementType choose_index_type(Generator *g)
{
    static const ElementType types[] = {TYPE_S32, TYPE_S32, TYPE_S32, TYPE_S32, TYPE_S64, TYPE_S64,
                                        TYPE_U32, TYPE_U64, TYPE_S8,  TYPE_U8,  TYPE_S16, TYPE_U16};
    return CHOOSE_FROM(g, types);
}

int64_t choose_size(Generator *g, int64_t most)
{
    static const int sizes[] = {1,  2,  2,  3,  3,   4,   4,   5,   6,   7,  8,
                                8,  9,  12, 15, 16,  16,  17,  24,  31,  32, 33,
                                48, 63, 64, 65, 100, 127, 128, 129, 256, 257};
    int count = 1;
    while (count < COUNT_OF(sizes) && sizes[count] <= most)
        count++;
    return one_in(g, 8) ? choose_between(g, 1, max_int(most, 1)) : sizes[choose(g, count)];
}

IntList choose_dims(Generator *g, int rank, int64_t most_elements)
{
    IntList dims = {0};
    for (int d = 0; d < rank; d++) {
        /* Leave the other dimensions room to be more than one, and let the last take the rest. */
        int64_t most = max_int(most_elements >> (rank - 1 - d), 1);
        int64_t size =
            d == rank - 1 && most > 512 ? choose_between(g, most / 2, most) : choose_size(g, most);
        dims = list_insert(g, dims, (int)choose(g, d + 1), size);
        most_elements /= size;
    }
    return dims;
}

IntList choose_permutation(Generator *g, int count)
{
    IntList order = {0};
    for (int i = 0; i < count; i++)
        order = list_insert(g, order, i - (int)choose(g, i + 1), i);
    return order;
}

IntList choose_subset(Generator *g, int count)
{
    IntList subset = {0};
    int64_t sure = count > 0 && !one_in(g, 16) ? count - 1 - choose(g, count) : -1;
    for (int i = 0; i < count; i++)
        if (one_in(g, 3) || i == sure)
            subset = list_append(g, subset, i);
    return subset;
}

IntList list_insert(Generator *g, IntList list, int position, int64_t item)
{
    int64_t *items = ARENA_ARRAY(g->arena, int64_t, list.count + 1);
    for (int i = 0; i < list.count; i++)
        items[i + (i >= position)] = list.at[i];
    items[position] = item;
    return (IntList){list.count + 1, items};
}

IntList list_append(Generator *g, IntList list, int64_t item)
{
    return list_insert(g, list, list.count, item);
}

IntList list_laid_out(Generator *g, IntList sizes, IntList order)
{
    int64_t *dims = ARENA_ARRAY(g->arena, int64_t, sizes.count);
    for (int i = 0; i < sizes.count; i++)
        dims[order.at[i]] = sizes.at[i];
    return (IntList){sizes.count, dims};
}

int64_t list_product(IntList list)
{
    int64_t product = 1;
    for (int i = 0; i < list.count; i++)
        product *= list.at[i];
    return product;
}
