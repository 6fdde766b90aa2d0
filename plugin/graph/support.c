/* Finds all that a graph needs and the registry lacks, so that a user hears of it at once. */
#include "graph/site.h"

typedef struct {
    const char *what; /* an op, perhaps with the type that it cannot take */
    const char *first_node;
    int count;
} Lack;

typedef struct {
    Arena *arena;
    const Graph *owner;
    VECTOR(Lack *) lacks;
    Table lacks_by_name;
    VECTOR(const GraphWire__Function *) functions;
    Table seen_functions;
} SupportSurvey;

static bool lack_is(const void *lack, const void *what)
{
    return strcmp(((const Lack *)lack)->what, what) == 0;
}

static void note_lack(SupportSurvey *survey, const Node *node, const char *what)
{
    Lack *lack = table_find(&survey->lacks_by_name, name_hash(what), lack_is, what);
    if (!lack) {
        lack = ARENA_NEW(survey->arena, Lack);
        *lack = (Lack){what, node->name};
        VECTOR_PUSH(survey->arena, &survey->lacks, lack);
        table_insert(survey->arena, &survey->lacks_by_name, name_hash(what), lack);
    }
    lack->count++;
}

static bool note_function(SupportSurvey *survey, const char *name)
{
    const GraphWire__Function *function = name ? graph_find_function(survey->owner, name) : NULL;
    if (function && !table_find(&survey->seen_functions, (uintptr_t)function, NULL, NULL)) {
        table_insert(survey->arena, &survey->seen_functions, (uintptr_t)function, (void *)function);
        VECTOR_PUSH(survey->arena, &survey->functions, function);
    }
    return function != NULL;
}

static void check_constraint(SupportSurvey *survey, const Node *node, TypeConstraint constraint)
{
    const Value *value = node_attribute(survey->arena, node, constraint.attribute);
    bool is_list = value && value->kind_case == VALUE_KIND(LIST);
    size_t count = is_list ? value->list->n_types : value && value->kind_case == VALUE_KIND(TYPE);
    for (size_t i = 0; i < count; i++) {
        DataType type = is_list ? value->list->types[i] : value->type;
        if (!data_types_hold(constraint.types, type)) {
            note_lack(survey, node,
                      text_format(survey->arena, "%s with %s=%s", node->op, constraint.attribute,
                                  data_type_name(type)));
            return;
        }
    }
}

static void survey_node(SupportSurvey *survey, const Node *node)
{
    static const char *const callees[] = {"f",           "function", "then_branch",
                                          "else_branch", "cond",     "body"};
    if (note_function(survey, node->op))
        return;
    for (size_t i = 0; i < sizeof callees / sizeof *callees; i++)
        note_function(survey, node_callee(survey->arena, node, callees[i]));
    const OpKernel *kernel = op_registry_kernel(survey->owner->registry, node->op);
    if (!kernel)
        note_lack(survey, node, node->op);
    for (int i = 0; kernel && i < MOST_CONSTRAINTS && kernel->constraints[i].attribute; i++)
        check_constraint(survey, node, kernel->constraints[i]);
}

/* Its edges cannot be read until every op's outputs are known, so only the nodes are. */
static void survey_function(SupportSurvey *survey, const GraphWire__Function *function)
{
    for (size_t i = 0; i < function->n_nodes; i++) {
        const GraphWire__Node *wire = function->nodes[i];
        survey_node(survey, &(Node){wire->name, wire->op,
                                    .attributes = {wire->attributes, (int)wire->n_attributes}});
    }
}

Status check_support(Arena *arena, const Graph *owner, NodeList nodes)
{
    SupportSurvey survey = {arena, owner};
    for (int i = 0; i < nodes.count; i++)
        survey_node(&survey, nodes.at[i]);
    for (int i = 0; i < survey.functions.count; i++)
        survey_function(&survey, survey.functions.at[i]);
    if (survey.lacks.count == 0)
        return STATUS_OK;

    Text text = {arena};
    for (int i = 0; i < survey.lacks.count; i++) {
        const Lack *lack = survey.lacks.at[i];
        text_print(&text, "%s%s (%s", i ? ", " : "", lack->what, lack->first_node);
        if (lack->count > 1)
            text_print(&text, " and %d more", lack->count - 1);
        text_print(&text, ")");
    }
    return status_error(CODE_UNIMPLEMENTED, "unsupported ops: %s", text_string(&text));
}
