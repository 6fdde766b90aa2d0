#include "runtime/op_site.h"

#include "hlo/analysis/match.h"
#include "plan/thunk.h"
#include "runtime/cost.h"
#include "runtime/shape_label.h"

static void append(char *text, size_t capacity, const char *more)
{
    size_t length = strlen(text);
    if ((size_t)snprintf(text + length, capacity - length, "%s", more) >= capacity - length)
        memcpy(text + capacity - sizeof "...", "...", sizeof "...");
}

static void append_shape(OpSite *site, Shape shape)
{
    if (!shape_is_tuple(shape)) {
        append(site->shape, sizeof site->shape, shape_label(shape).text);
        return;
    }
    append(site->shape, sizeof site->shape, "(");
    for (int i = 0; i < shape.rank && strlen(site->shape) < sizeof site->shape - 1; i++) {
        append(site->shape, sizeof site->shape, i ? ", " : "");
        append_shape(site, shape.elements[i]);
    }
    append(site->shape, sizeof site->shape, ")");
}

/* A longer list of ops loses its least telling ones, so that it still fits a column of a table. */
enum { LONGEST_OP_LIST = 64 };

/* How much an op tells of a kernel's work. */
typedef enum { TELLS_NOTHING, TELLS_SHAPE, TELLS_LITTLE, TELLS_MUCH, TELLS_MOST } Telling;

static Telling telling_of(HloOp op)
{
    switch (op) {
    case HLO_PARAMETER:
    case HLO_CONSTANT:
    case HLO_TUPLE:
    case HLO_GET_TUPLE_ELEMENT: return TELLS_NOTHING;
    case HLO_BROADCAST:
    case HLO_RESHAPE: return TELLS_SHAPE;
    case HLO_IOTA:
    case HLO_BITCAST_CONVERT: return TELLS_LITTLE;
    case HLO_GATHER: return TELLS_MUCH;
    default:
        return hlo_op_is(op, COSTLY)                                     ? TELLS_MUCH
               : hlo_op_is(op, ELEMENTWISE) || hlo_op_is(op, MOVES_DATA) ? TELLS_LITTLE
                                                                         : TELLS_MOST;
    }
}

static bool only_holds_ops(HloOp op)
{
    return op == HLO_FUSION || op == HLO_WHILE || op == HLO_CONDITIONAL || op == HLO_CALL;
}

/* The kinds of op in a kernel that tell at least so much, each once. */
typedef struct {
    Telling least;
    char text[100];
    const HloLocation *location; /* the last place in the source that one of its ops has */
} OpList;

static bool is_listed(const OpList *list, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = list->text; (at = strstr(at, name)); at += length)
        if ((at == list->text || at[-1] == ' ') && (!at[length] || at[length] == ','))
            return true;
    return false;
}

/* A fold is named with its reducer, as in "reduce-maximum". */
static void list_op(OpList *list, const HloInstruction *member)
{
    HloOp reducer = member->callee_count == 1 ? match_reducer_op(member->callees[0]) : HLO_OP_COUNT;
    char name[64] = "";
    append(name, sizeof name, hlo_op_name(member->op));
    if (reducer != HLO_OP_COUNT) {
        append(name, sizeof name, "-");
        append(name, sizeof name, hlo_op_name(reducer));
    }
    if (is_listed(list, name))
        return;
    append(list->text, sizeof list->text, *list->text ? ", " : "");
    append(list->text, sizeof list->text, name);
}

static void list_members(OpList *list, const HloInstruction *holder)
{
    /* A loop's condition says nothing of what it computes. */
    for (int c = holder->op == HLO_WHILE; c < holder->callee_count; c++) {
        HloInstructions members = holder->callees[c]->instructions;
        for (int i = 0; i < members.count; i++) {
            const HloInstruction *member = members.at[i];
            if (only_holds_ops(member->op)) {
                list_members(list, member);
            } else if (telling_of(member->op) >= list->least) {
                list_op(list, member);
                if (member->location && member->location->file)
                    list->location = member->location;
            }
        }
    }
}

static OpList members_of(const HloInstruction *holder, Telling least)
{
    OpList list = {.least = least};
    list_members(&list, holder);
    return list;
}

static OpList choose_members(const HloInstruction *holder)
{
    OpList list = members_of(holder, TELLS_LITTLE);
    if (!*list.text)
        return members_of(holder, TELLS_SHAPE);
    while (strlen(list.text) > LONGEST_OP_LIST && list.least < TELLS_MOST) {
        OpList fewer = members_of(holder, list.least + 1);
        if (!*fewer.text)
            break;
        list = fewer;
    }
    append(list.text, sizeof list.text, list.least > TELLS_LITTLE ? ", ..." : "");
    return list;
}

static void append_detail(OpSite *site, const char *detail)
{
    append(site->name, sizeof site->name, "(");
    append(site->name, sizeof site->name, detail);
    append(site->name, sizeof site->name, ")");
}

static OpSite describe(const HloInstruction *instruction, bool lists_members)
{
    OpSite site = {.scope = "", .file = ""};
    const HloLocation *location = instruction->location;
    append(site.name, sizeof site.name, hlo_op_name(instruction->op));
    append_shape(&site, instruction->shape);
    if (lists_members) {
        OpList list = choose_members(instruction);
        append_detail(&site, *list.text ? list.text : "copy");
        location = (location && location->file) || !list.location ? location : list.location;
    } else if (instruction->op == HLO_CUSTOM_CALL) {
        append_detail(&site, instruction->attributes.custom_call->target);
    }
    if (location) {
        site.scope = location->scope ? location->scope : "";
        site.file = location->file ? location->file : "";
        site.line = location->line;
    }
    return site;
}

OpSite op_site(const HloInstruction *instruction)
{
    return describe(instruction, instruction->op == HLO_FUSION);
}

static OpSite describe_copy(const Step *copy)
{
    OpSite site = {.name = "copy", .scope = "", .file = ""};
    append_shape(&site, copy->shapes[0]);
    site.bytes_accessed = 2 * (double)copy->slices[0].size;
    return site;
}

OpSite op_site_of_thunk(const Thunk *thunk)
{
    if (!thunk->instruction)
        return describe_copy((const Step *)thunk);
    OpSite site = describe(thunk->instruction, only_holds_ops(thunk->instruction->op));
    Cost cost = cost_of_kernel(thunk->instruction);
    site.flops = cost.flops + cost.transcendentals;
    site.bytes_accessed = cost.bytes_accessed;
    return site;
}
