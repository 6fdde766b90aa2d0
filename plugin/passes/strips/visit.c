#include "passes/strips/visit.h"

#include "hlo/analysis/match.h"

enum { MOST_PIECES = 512, DEEPEST_PIECE = 192 };

typedef struct {
    const Web *web;
    WebVisit visit;
    int number;
    int *visit_of;   /* by id: the number of the visit that serves a sink, or 0 */
    bool *must_wait; /* by id: it depends on a sink of this visit */
} VisitPlanner;

static bool is_view(const HloInstruction *value)
{
    return value->op == HLO_BROADCAST || value->op == HLO_RESHAPE || value->op == HLO_TRANSPOSE;
}

static bool same_placement(const Web *web, CutPlacement a, CutPlacement b)
{
    return memcmp(a.at, b.at, (size_t)web->cut_count * sizeof *a.at) == 0;
}

static WebPiece *add_piece(VisitPlanner *planner, WebPiece piece)
{
    piece.id = planner->visit.pieces.count;
    WebPiece *added = ARENA_COPY(planner->web->arena, &piece, 1);
    VECTOR_PUSH(planner->web->arena, &planner->visit.pieces, added);
    return added;
}

static WebPiece *find_piece(VisitPlanner *planner, HloInstruction *value, CutPlacement placement,
                            int depth);

static WebPiece *compute_piece(VisitPlanner *planner, HloInstruction *value, CutPlacement placement,
                               int depth)
{
    WebPiece **operands = ARENA_ARRAY(planner->web->arena, WebPiece *, value->operand_count);
    for (int k = 0; k < value->operand_count; k++) {
        CutPlacement source;
        if (!web_place_operand(planner->web, value, k, placement, &source) ||
            !(operands[k] = find_piece(planner, value->operands[k], source, depth + 1)))
            return NULL;
    }
    return add_piece(planner, (WebPiece){value, placement, .operands = operands});
}

/* Returns NULL if the strip cannot have it in time. */
static WebPiece *find_piece(VisitPlanner *planner, HloInstruction *value, CutPlacement placement,
                            int depth)
{
    const Web *web = planner->web;
    WebPieces pieces = planner->visit.pieces;
    for (int i = 0; i < pieces.count; i++)
        if (pieces.at[i]->whole == value && same_placement(web, pieces.at[i]->placement, placement))
            return pieces.at[i];
    if (depth > DEEPEST_PIECE || pieces.count > MOST_PIECES)
        return NULL;
    if (web->roles[value->id] == IN_WEB)
        return same_placement(web, web->placements[value->id], placement)
                   ? compute_piece(planner, value, placement, depth)
                   : NULL;
    if (planner->must_wait[value->id])
        return match_elementwise(value) || is_view(value)
                   ? compute_piece(planner, value, placement, depth)
                   : NULL;
    WebPiece *piece = is_view(value) || (match_mask(value) && value->op != HLO_IOTA)
                          ? compute_piece(planner, value, placement, depth)
                          : NULL;
    return piece ? piece : add_piece(planner, (WebPiece){value, placement});
}

/* A loop must not move an effect, so a visit ends at one. */
static void gather_sinks(VisitPlanner *planner)
{
    const Web *web = planner->web;
    HloInstructions instructions = web->computation->instructions;
    planner->must_wait = ARENA_ARRAY(web->arena, bool, instructions.count);
    for (int i = 0; i < instructions.count; i++) {
        HloInstruction *value = instructions.at[i];
        int count = planner->visit.pieces.count;
        if (count > 0 && hlo_has_effect(value))
            return;
        for (int k = 0; count > 0 && k < value->operand_count; k++)
            planner->must_wait[i] |= planner->must_wait[value->operands[k]->id];
        if (web->roles[i] != SINK || planner->visit_of[i])
            continue;
        if (compute_piece(planner, value, web->placements[i], 0))
            planner->visit_of[i] = planner->number;
        else
            planner->visit.pieces.count = count;
        planner->must_wait[i] = true;
    }
}

static bool is_free(const HloInstruction *value)
{
    return value->op == HLO_IOTA || (value->op == HLO_CONSTANT && value->shape.rank == 0);
}

static void find_ports(VisitPlanner *planner)
{
    const Web *web = planner->web;
    HloInstructions instructions = web->computation->instructions;
    bool *is_read = ARENA_ARRAY(web->arena, bool, instructions.count);
    is_read[web->computation->root->id] = true;
    for (int i = instructions.count - 1; i >= 0; i--) {
        const HloInstruction *user = instructions.at[i];
        bool reads =
            planner->visit_of[i] != planner->number && (is_read[i] || hlo_has_effect(user));
        for (int k = 0; reads && k < user->operand_count; k++)
            is_read[user->operands[k]->id] = true;
    }
    WebVisit *visit = &planner->visit;
    for (int i = 0; i < visit->pieces.count; i++) {
        WebPiece *piece = visit->pieces.at[i];
        int id = piece->whole->id;
        if (planner->visit_of[id] == planner->number && is_read[id])
            VECTOR_PUSH(web->arena, &visit->outputs, piece);
        else if (!piece->operands && !is_free(piece->whole))
            VECTOR_PUSH(web->arena, &visit->inputs, piece);
    }
}

WebVisits web_plan_visits(const Web *web)
{
    int count = web->computation->instructions.count;
    int *visit_of = ARENA_ARRAY(web->arena, int, count);
    WebVisits visits = {0};
    for (int i = 0; i < count; i++) {
        if (web->roles[i] != SINK || visit_of[i])
            continue;
        VisitPlanner planner = {web, .number = visits.count + 1, .visit_of = visit_of};
        gather_sinks(&planner);
        if (!visit_of[i])
            return (WebVisits){0};
        find_ports(&planner);
        VECTOR_PUSH(web->arena, &visits, planner.visit);
    }
    return visits;
}
