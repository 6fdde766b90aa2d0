/* Finding chains. A stage can follow another if, for some count of rows that both have, each of its
 * rows reads only the same row of the other's results. */
#include "cpu/fused/chain.h"

#include "base/integer.h"
#include "cpu/fused/axes.h"
#include "fusion/grouping.h"

/* A strip is meant to keep the arrays of all its stages in the first-level cache. These sizes are
 * estimates. To fit them, time a softmax and a layer norm over a range of row lengths. */
enum {
    SMALLEST_CHAINED = 32 << 10, /* elements; less stays in cache anyway */
    FEWEST_ROWS = 4,
    LONGEST_ROW = 64 << 10,
    STRIP_ELEMENTS = 2048,
    FEWEST_STRIP_ROWS = 2,
    MOST_STAGES = 16,
    MOST_OPERANDS = 24, /* of one stage */
};

/* One way to see a stage's domain as rows. */
typedef struct {
    int64_t count;
    uint32_t local_parameters; /* those of which a row reads only its own share */
} RowView;

typedef VECTOR(RowView) RowViews;

/* Whether the first `prefix` axes pick a row of the parameter, and the others stay inside it. */
static bool stays_in_row(const Domain *domain, int access, int prefix, int64_t rows,
                         int64_t elements)
{
    const Index *offset = domain->survey.accesses.at[access].offset;
    if (elements % rows != 0)
        return false;
    int64_t low = offset->low, high = offset->high, stride = elements / rows;
    for (int a = prefix - 1; a >= 0; a--) {
        if (domain->axes.at[a].strides[access] != stride)
            return false;
        high -= stride * (domain->axes.at[a].axis.size - 1);
        stride *= domain->axes.at[a].axis.size;
    }
    return low >= 0 && high < elements / rows;
}

static RowViews find_row_views(Arena *arena, const HloComputation *body)
{
    RowViews views = {0};
    Fusion fusion = fusion_describe(body);
    if ((fusion.kind != FUSION_MAP && fusion.kind != FUSION_REDUCE && fusion.kind != FUSION_SCAN) ||
        body->parameters.count > MOST_OPERANDS || shape_element_count(fusion.domain) < FEWEST_ROWS)
        return views;
    if (fusion_streams(&fusion)) /* its rows go together */
        return views;
    Domain domain = axes_of_dimensions(arena, &fusion, 0);
    axes_survey(arena, &fusion, &domain);
    int64_t rows = 1;
    for (int a = 0; a < domain.axes.count && !domain.axes.at[a].axis.is_inner; a++) {
        /* Strips would cost it its cuts. */
        if (domain.axes.at[a].is_tested)
            break;
        RowView view = {rows *= domain.axes.at[a].axis.size, UINT32_MAX};
        for (int i = 0; i < domain.survey.accesses.count; i++) {
            int parameter = domain.survey.accesses.at[i].parameter;
            if (parameter >= 0 &&
                !stays_in_row(&domain, i, a + 1, rows,
                              shape_element_count(body->parameters.at[parameter]->shape)))
                view.local_parameters &= ~((uint32_t)1 << parameter);
        }
        if (rows >= FEWEST_ROWS && domain.axes.at[a].axis.weight <= LONGEST_ROW)
            VECTOR_PUSH(arena, &views, view);
    }
    return views;
}

/* Those of `views` whose count `stage` has too, with all the `parameters` local. */
static RowViews common_views(Arena *arena, RowViews views, RowViews stage, uint32_t parameters)
{
    RowViews common = {0};
    for (int i = 0; i < views.count; i++)
        for (int k = 0; k < stage.count; k++)
            if (stage.at[k].count == views.at[i].count &&
                !(parameters & ~stage.at[k].local_parameters))
                VECTOR_PUSH(arena, &common, stage.at[k]);
    return common;
}

static int64_t domain_size(const HloInstruction *stage)
{
    return shape_element_count(fusion_describe(stage->callees[0]).domain);
}

Rows chain_rows(Arena *arena, const HloComputation *body)
{
    RowViews views = {0};
    int64_t largest = 0;
    for (int i = 0; i < body->instructions.count; i++) {
        const HloInstruction *stage = body->instructions.at[i];
        if (stage->op != HLO_FUSION)
            continue;
        uint32_t inner = 0;
        for (int k = 0; k < stage->operand_count; k++)
            inner |= (uint32_t)(stage->operands[k]->op != HLO_PARAMETER) << k;
        RowViews own = find_row_views(arena, stage->callees[0]);
        views = common_views(arena, largest ? views : own, own, inner);
        largest = max_int(largest, domain_size(stage));
    }
    Rows rows = {views.at[views.count - 1].count, 1};
    while (rows.strip * 2 * FEWEST_ROWS <= rows.count &&
           (rows.strip * (largest / rows.count) < STRIP_ELEMENTS || rows.strip < FEWEST_STRIP_ROWS))
        rows.strip *= 2;
    return rows;
}

/* Grouping */

typedef struct {
    RowViews views; /* those that all its stages share */
    int64_t largest;
} Chain;

typedef struct {
    Grouping grouping;
    RowViews **views; /* by the body's id, once found */
    Chain *chains;    /* by the id of the last stage */
} Chainer;

static RowViews views_of(Chainer *chainer, const HloInstruction *stage)
{
    RowViews **known = &chainer->views[stage->callees[0]->id];
    if (!*known) {
        *known = ARENA_NEW(chainer->grouping.arena, RowViews);
        **known = find_row_views(chainer->grouping.arena, stage->callees[0]);
    }
    return **known;
}

static void try_to_follow(Chainer *chainer, Group *earlier, Group *group)
{
    Grouping *grouping = &chainer->grouping;
    const HloInstruction *stage = group->last;
    if (!earlier || earlier == group || earlier->is_settled ||
        earlier->size + group->size > MOST_STAGES || stage->operand_count > MOST_OPERANDS)
        return;
    Chain *chain = &chainer->chains[stage->id], *before = &chainer->chains[earlier->last->id];
    if (max_int(chain->largest, before->largest) < SMALLEST_CHAINED)
        return;
    if (earlier->size == 1)
        before->views = views_of(chainer, earlier->last);
    uint32_t parameters = 0;
    for (int k = 0; k < stage->operand_count; k++)
        parameters |= (uint32_t)(grouping_owner(grouping, stage->operands[k]) == earlier) << k;
    RowViews views =
        common_views(grouping->arena, before->views,
                     group->size == 1 ? views_of(chainer, stage) : chain->views, parameters);
    if (views.count == 0)
        return;
    *chain = (Chain){views, max_int(chain->largest, before->largest)};
    grouping_join(grouping, earlier, group);
}

static void add_instruction(Chainer *chainer, HloInstruction *instruction)
{
    Grouping *grouping = &chainer->grouping;
    Group *group = NULL;
    if (instruction->op == HLO_FUSION) {
        group = grouping_add_group(grouping, instruction);
        chainer->chains[instruction->id].largest = domain_size(instruction);
        for (int k = 0; k < instruction->operand_count; k++)
            try_to_follow(chainer, grouping_owner(grouping, instruction->operands[k]), group);
    } else if (instruction->op == HLO_GET_TUPLE_ELEMENT) {
        group = grouping->owners[instruction->id] =
            grouping_owner(grouping, instruction->operands[0]);
        if (group)
            VECTOR_PUSH(grouping->arena, &group->members, instruction);
    }
    for (int k = 0; k < instruction->operand_count; k++) {
        Group *owner = grouping_owner(grouping, instruction->operands[k]);
        if (owner && owner != group)
            owner->is_settled = true;
    }
}

static void chain_scope(Chainer *chainer, HloComputation *computation, Table *bodies)
{
    Arena *arena = chainer->grouping.arena;
    HloInstructions instructions = computation->instructions;
    Grouping *grouping = &chainer->grouping;
    *grouping = grouping_create(arena, computation);
    chainer->chains = ARENA_ARRAY(arena, Chain, instructions.count);
    for (int i = 0; i < instructions.count; i++)
        add_instruction(chainer, instructions.at[i]);

    bool has_chains = false;
    for (int i = 0; i < instructions.count; i++) {
        const Group *group = grouping_owner(grouping, instructions.at[i]);
        grouping->is_kept[i] = !group || group->size == 1;
        if (grouping->is_kept[i])
            grouping->owners[i] = NULL;
        has_chains |= !grouping->is_kept[i];
    }
    if (has_chains)
        grouping_outline(grouping, bodies);
}

void chain_fusions(HloModule *module)
{
    Arena *arena = arena_create_child(module->arena);
    Chainer chainer = {{arena}, ARENA_ARRAY(arena, RowViews *, module->next_computation_id)};
    Table bodies = {0};
    int count;
    HloComputation **scopes = fusion_scopes(arena, module, &count);
    for (int i = 0; i < count; i++)
        chain_scope(&chainer, scopes[i], &bodies);
    arena_destroy(arena);
    hlo_module_prune(module);
}
