/* Finding the natural axes of a fusion, whatever reshapes it goes through. */
#include "cpu/fused/axes.h"

#include <stdlib.h>

#include "base/integer.h"
#include "cpu/fused/nest.h"
#include "emit/reducer.h"
#include "fusion/strided.h"

enum { MOST_SPLITS = 8, LONGEST_PERIOD = 8 * KIR_MAX_LANES };

/* Whether a scatter's updates are single elements, of which neighbours along `dimension` land one
 * straight after the other. */
static bool counts_updates(const HloInstruction *scatter, int dimension)
{
    Shape updates = fusion_domain_of(scatter);
    IntList windows = scatter->attributes.indexing->window_dims;
    for (int d = 0; d < updates.rank; d++)
        if (updates.dims[d] > 1 && (d > dimension || int_list_find(windows, d) >= 0))
            return false;
    return true;
}

/* A scatter's updates land in order, since two may have the same index. */
static LoopAxis scatter_axis(const HloInstruction *scatter, int dimension)
{
    const HloIndexing *numbers = scatter->attributes.indexing;
    int window = int_list_find(numbers->window_dims, dimension);
    if (window < 0) {
        int64_t in_indices = dimension;
        for (int i = 0; i < numbers->window_dims.count; i++)
            in_indices -= numbers->window_dims.at[i] < dimension;
        in_indices += in_indices >= numbers->index_vector_dim;
        return (LoopAxis){.can_split =
                              int_list_find(numbers->indices_batching_dims, in_indices) >= 0,
                          .can_vectorize = counts_updates(scatter, dimension)};
    }
    int in_operand = -1;
    for (int seen = -1; seen < window;) {
        in_operand++;
        seen += int_list_find(numbers->collapsed_dims, in_operand) < 0 &&
                int_list_find(numbers->operand_batching_dims, in_operand) < 0;
    }
    return (LoopAxis){.is_inner = true,
                      .can_split = int_list_find(numbers->index_map, in_operand) < 0,
                      .can_vectorize = true};
}

static LoopAxis axis_of_dimension(const Fusion *fusion, int dimension)
{
    const HloInstruction *hero = fusion->hero;
    if (fusion->kind == FUSION_SCATTER && !strided_is(hero))
        return scatter_axis(hero, dimension);
    if (fusion->kind == FUSION_SCAN && hero->attributes.cumulative.dimension == dimension)
        return (LoopAxis){.is_inner = true};
    if (fusion->kind == FUSION_REDUCE && int_list_find(hero->attributes.dimensions, dimension) >= 0)
        return (LoopAxis){.is_inner = true,
                          .can_vectorize = reducer_of(hero).kind != REDUCER_OPAQUE};
    return (LoopAxis){.can_split = true, .can_vectorize = true};
}

Domain axes_of_dimensions(Arena *arena, const Fusion *fusion, int64_t rows)
{
    Domain domain = {0};
    int64_t weight = shape_element_count(fusion->domain);
    for (int d = 0; d < fusion->domain.rank; d++) {
        LoopAxis axis = axis_of_dimension(fusion, d);
        axis.size = fusion->domain.dims[d];
        axis.weight = weight /= axis.size;
        axis.lanes = axis.unroll = 1;
        LoopAxis *first = domain.axes.count == 1 ? &domain.axes.at[0].axis : NULL;
        if (first && first->size < rows) {
            first->size *= axis.size;
            first->weight = weight;
        } else if (axis.size > 1) {
            VECTOR_PUSH(arena, &domain.axes, (SurveyedAxis){axis});
        }
    }
    return domain;
}

static void find_strides(Domain *domain, int access)
{
    const Index *offset = domain->survey.accesses.at[access].offset;
    uint64_t irregular = 0;
    for (int i = 0; i < offset->term_count; i++) {
        const Atom *atom = offset->terms[i].atom;
        if (atom->kind == ATOM_COUNTER)
            domain->axes.at[__builtin_ctzll(atom->axes)].strides[access] = offset->terms[i].factor;
        else
            irregular |= atom->axes;
    }
    for (; irregular; irregular &= irregular - 1)
        domain->axes.at[__builtin_ctzll(irregular)].strides[access] = STRIDE_IRREGULAR;
}

void axes_add_cut(Arena *arena, LoopAxis *axis, int64_t cut)
{
    int place = 0;
    while (place < axis->cuts.count && axis->cuts.at[place] < cut)
        place++;
    if (cut <= 0 || cut >= axis->size || (place < axis->cuts.count && axis->cuts.at[place] == cut))
        return;
    VECTOR_PUSH(arena, &axis->cuts, cut);
    for (int i = axis->cuts.count - 1; i > place; i--)
        axis->cuts.at[i] = axis->cuts.at[i - 1];
    axis->cuts.at[place] = cut;
}

/* The first count at which `factor` times it, plus `rest`, has crossed the bound. */
static int64_t crossing(int64_t factor, int64_t rest, int64_t bound)
{
    return factor > 0 ? divide_up(bound - rest, factor) : divide_down(rest - bound, -factor) + 1;
}

/* If one counter moves the index further than all its other terms do, the test is open only in a
 * short stretch of that axis. Two cuts enclose the stretch, and coincide if there are no others. */
static void find_cuts(Arena *arena, Domain *domain, Threshold threshold)
{
    const Index *index = threshold.index;
    bool moves = false;
    for (int i = 0; i < index->term_count; i++)
        moves |= index->terms[i].atom->kind == ATOM_VALUE;
    for (uint64_t axes = index->axes; axes; axes &= axes - 1) {
        domain->axes.at[__builtin_ctzll(axes)].is_tested = true;
        domain->axes.at[__builtin_ctzll(axes)].has_moving_edges |= moves;
    }
    for (int i = 0; i < index->term_count; i++) {
        IndexTerm term = index->terms[i];
        int64_t reach = term.factor * term.atom->high;
        if (term.atom->kind != ATOM_COUNTER || 2 * llabs(reach) <= index->high - index->low)
            continue;
        LoopAxis *axis = &domain->axes.at[__builtin_ctzll(term.atom->axes)].axis;
        axes_add_cut(arena, axis,
                     crossing(term.factor, index->low - min_int(reach, 0), threshold.bound));
        axes_add_cut(arena, axis,
                     crossing(term.factor, index->high - max_int(reach, 0), threshold.bound));
    }
}

int64_t axes_period(const Index *index, int axis)
{
    int64_t period = 1;
    for (int i = 0; i < index->term_count && period <= LONGEST_PERIOD; i++) {
        const Atom *atom = index->terms[i].atom;
        if (!(atom->axes >> axis & 1) || atom->kind == ATOM_COUNTER)
            continue;
        const Index *dividend = atom->dividend;
        if (!dividend || dividend->term_count != 1 ||
            dividend->terms[0].atom->kind != ATOM_COUNTER ||
            llabs(index->terms[i].factor * dividend->terms[0].factor) > 2)
            return 0;
        period *= atom->divisor / greatest_common_divisor(period, atom->divisor);
    }
    return period <= LONGEST_PERIOD ? period : 0;
}

void axes_survey(Arena *arena, const Fusion *fusion, Domain *domain)
{
    LoopAxis *axes = ARENA_ARRAY(arena, LoopAxis, domain->axes.count);
    for (int a = 0; a < domain->axes.count; a++)
        axes[a] = domain->axes.at[a].axis;
    Survey survey = domain->survey = nest_survey(arena, fusion, axes, domain->axes.count);
    for (int a = 0; a < domain->axes.count; a++) {
        axes[a].cuts.count = 0;
        domain->axes.at[a] =
            (SurveyedAxis){axes[a], ARENA_ARRAY(arena, int64_t, survey.accesses.count)};
    }
    for (int i = 0; i < survey.accesses.count; i++)
        find_strides(domain, i);
    for (int i = 0; i < survey.thresholds.count; i++)
        find_cuts(arena, domain, survey.thresholds.at[i]);
}

/* Splits an axis that `index` divides, so that the quotient and the remainder become axes.
 * Divisions share their dividends, so `seen` holds the indices that have been searched. */
static bool split_a_divided_axis(Arena *arena, Domain *domain, const Index *index, int first_axis,
                                 Table *seen)
{
    uint64_t key = hash_combine(0, (uintptr_t)index);
    if (table_find(seen, key, NULL, NULL))
        return false;
    table_insert(arena, seen, key, (void *)index);
    for (int i = 0; i < index->term_count; i++) {
        const Atom *division = index->terms[i].atom;
        for (int k = 0; division->dividend && k < division->dividend->term_count; k++) {
            IndexTerm term = division->dividend->terms[k];
            if (term.atom->kind != ATOM_COUNTER || division->divisor % llabs(term.factor) != 0)
                continue;
            int a = __builtin_ctzll(term.atom->axes);
            int64_t part = division->divisor / llabs(term.factor);
            LoopAxis whole = domain->axes.at[a].axis;
            if (a < first_axis || part >= whole.size || whole.size % part != 0)
                continue;
            VECTOR_PUSH(arena, &domain->axes, (SurveyedAxis){0});
            SurveyedAxis *axes = domain->axes.at;
            memmove(axes + a + 1, axes + a, (size_t)(domain->axes.count - a - 1) * sizeof *axes);
            axes[a].axis.size /= part;
            axes[a].axis.weight *= part;
            /* A scatter's updates stay in order only if the lanes are neighbours. */
            axes[a].axis.can_vectorize &= whole.is_inner || whole.can_split;
            axes[a + 1].axis.size = part;
            axes[a + 1].axis.cuts = (LoopAxis){0}.cuts;
            return true;
        }
        if (division->dividend &&
            split_a_divided_axis(arena, domain, division->dividend, first_axis, seen))
            return true;
    }
    return false;
}

static bool split_an_axis(Arena *arena, Domain *domain, int first_axis)
{
    const Survey *survey = &domain->survey;
    Table seen = {0};
    for (int i = 0; i < survey->accesses.count; i++)
        if (split_a_divided_axis(arena, domain, survey->accesses.at[i].offset, first_axis, &seen))
            return true;
    for (int i = 0; i < survey->thresholds.count; i++)
        if (split_a_divided_axis(arena, domain, survey->thresholds.at[i].index, first_axis, &seen))
            return true;
    return false;
}

static bool can_merge(const Domain *domain, const SurveyedAxis *outer, const SurveyedAxis *inner)
{
    if (outer->is_tested || inner->is_tested || outer->axis.is_inner != inner->axis.is_inner ||
        outer->axis.can_split != inner->axis.can_split ||
        outer->axis.can_vectorize != inner->axis.can_vectorize)
        return false;
    for (int i = 0; i < domain->survey.accesses.count; i++)
        if (inner->strides[i] == STRIDE_IRREGULAR ||
            outer->strides[i] != inner->strides[i] * inner->axis.size)
            return false;
    return true;
}

void axes_simplify(Arena *arena, const Fusion *fusion, Domain *domain, Rows rows)
{
    for (int i = 0; i < MOST_SPLITS && split_an_axis(arena, domain, rows.count > 0); i++)
        axes_survey(arena, fusion, domain);

    SurveyedAxis *axes = domain->axes.at;
    int count = 0;
    for (int a = 0; a < domain->axes.count; a++) {
        SurveyedAxis next = axes[a];
        /* A strip must still be a whole number of vectors. */
        bool fits =
            count != 1 || rows.count == 0 ||
            axes[0].axis.size / rows.count * next.axis.size * rows.strip % KIR_MAX_LANES == 0;
        if (count > 0 && fits && can_merge(domain, &axes[count - 1], &next))
            next.axis.size *= axes[--count].axis.size;
        axes[count++] = next;
    }
    domain->axes.count = count;
}
