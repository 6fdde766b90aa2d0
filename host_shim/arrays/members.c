/* A member's name is the end of its parameter's path: np.savez(**params) calls params['w'] just w.
 * The start that it leaves out is its root. Of several leaves that end alike, it takes the one
 * whose root explains the most members of its archive. If that does not decide, it is an error. */
#include "arrays/members.h"

#include <stdlib.h>
#include <string.h>

#include "arrays/path.h"

enum { MOST_NAMES_LISTED = 40 };

typedef struct {
    const char *name; /* of a leaf that begins with it */
    size_t length;
    int archive, votes;
} Root;

typedef struct Candidate {
    int leaf;
    PathLikeness likeness;
    const Root *root;
    const struct Candidate *next;
} Candidate;

typedef struct {
    const Input *input;
    const Candidate *candidates;
    bool is_settled;
} Member;

typedef struct {
    const Program *program;
    const char **names; /* by leaf; empty if it has none of its own */
    const Input **by_leaf;
    struct RootList {
        Root root;
        struct RootList *next;
    } * roots;
} Matcher;

/* A name that neighbours share, as TensorFlow's arguments do, names none of them. */
static const char **own_names(const Program *program)
{
    const char **names = SCOPE_ARRAY(program->scope, const char *, program->leaf_count);
    for (int i = 0; i < program->leaf_count; i++) {
        const char *name = program_leaf_name(program, i);
        bool is_shared =
            (i > 0 && strcmp(name, program_leaf_name(program, i - 1)) == 0) ||
            (i + 1 < program->leaf_count && strcmp(name, program_leaf_name(program, i + 1)) == 0);
        names[i] = is_shared || program->leaves[i].type == XP_TOKEN ? "" : name;
    }
    return names;
}

static const Root *vote(Matcher *matcher, Root root)
{
    struct RootList *entry = matcher->roots;
    while (entry && (entry->root.archive != root.archive || entry->root.length != root.length ||
                     memcmp(entry->root.name, root.name, root.length) != 0))
        entry = entry->next;
    if (!entry) {
        entry = SCOPE_ARRAY(matcher->program->scope, struct RootList, 1);
        *entry = (struct RootList){root, matcher->roots};
        matcher->roots = entry;
    }
    entry->root.votes++;
    return &entry->root;
}

static const Candidate *find_candidates(Matcher *matcher, const Input *input)
{
    const Candidate *first = NULL;
    for (int leaf = matcher->program->leaf_count - 1; leaf >= 0; leaf--) {
        PathMatch match = path_match(matcher->names[leaf], input->file.name);
        if (match.likeness == PATH_UNLIKE)
            continue;
        Root root = {matcher->names[leaf], match.root_length, input->word};
        Candidate *candidate = SCOPE_ARRAY(matcher->program->scope, Candidate, 1);
        *candidate = (Candidate){leaf, match.likeness, vote(matcher, root), first};
        first = candidate;
    }
    return first;
}

/* Positive if `a` is the better. */
static int compare_candidates(const Candidate *a, const Candidate *b)
{
    if (a->root->votes != b->root->votes)
        return a->root->votes - b->root->votes;
    if (a->likeness != b->likeness)
        return (int)a->likeness - (int)b->likeness;
    return (a->root->length == 0) - (b->root->length == 0);
}

/* Gives the member its leaf, unless it has to wait. A leaf that a longer name in its own archive
 * has taken is no longer its to have; one that another input has is, if it has no other. */
static xp_error *settle(Matcher *matcher, Member *member, bool may_wait)
{
    const Candidate *best = NULL, *rival = NULL, *taken = NULL;
    for (const Candidate *next = member->candidates; next; next = next->next) {
        const Input *holder = matcher->by_leaf[next->leaf];
        if (holder) {
            if (holder->word != member->input->word &&
                (!taken || compare_candidates(next, taken) > 0))
                taken = next;
        } else if (!best || compare_candidates(next, best) > 0) {
            best = next;
            rival = NULL;
        } else if (!rival && compare_candidates(next, best) == 0) {
            rival = next;
        }
    }
    if (taken && (!best || compare_candidates(taken, best) > 0))
        return xh_error(XP_INVALID_ARGUMENT, "%s: %s is given twice, here and in %s",
                        member->input->origin, matcher->names[taken->leaf],
                        matcher->by_leaf[taken->leaf]->origin);
    if (rival && !may_wait)
        return xh_error(XP_INVALID_ARGUMENT,
                        "%s: the name is ambiguous: it fits both %s and %s. Begin it with its "
                        "argument's name, as in NAME/%s",
                        member->input->origin, matcher->names[best->leaf],
                        matcher->names[rival->leaf], member->input->file.name);
    member->is_settled = !rival;
    if (best && !rival)
        matcher->by_leaf[best->leaf] = member->input;
    return NULL;
}

static int longest_first(const void *first, const void *second)
{
    const Input *a = ((const Member *)first)->input, *b = ((const Member *)second)->input;
    size_t a_length = strlen(a->file.name), b_length = strlen(b->file.name);
    return a_length != b_length ? (a_length < b_length) - (a_length > b_length) : (a > b) - (a < b);
}

/* Lists the members that go by name, and returns how many those are. */
static int list_members(Matcher *matcher, Member *members)
{
    const Program *program = matcher->program;
    bool uses_names = false;
    for (int i = 0; i < program->leaf_count; i++)
        uses_names |= *matcher->names[i] && !path_is_label(matcher->names[i]);
    int count = 0;
    for (int i = 0; i < program->inputs.count; i++) {
        const Input *input = &program->inputs.at[i];
        const Candidate *candidates = input->file.name ? find_candidates(matcher, input) : NULL;
        uses_names |= candidates != NULL;
        if (candidates || (input->file.name && npz_position(input->file.name) < 0))
            members[count++] = (Member){input, candidates};
    }
    return uses_names ? count : 0;
}

xp_error *members_place(const Program *program, int spare_count, const Input **by_leaf,
                        bool *is_placed, int *out_stray_count)
{
    Matcher matcher = {program, own_names(program), by_leaf};
    Member *members = SCOPE_ARRAY(program->scope, Member, program->inputs.count);
    int count = list_members(&matcher, members);
    qsort(members, (size_t)count, sizeof *members, longest_first);
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < count; i++)
            TRY(members[i].is_settled ? NULL : settle(&matcher, &members[i], round == 0));

    for (int i = 0; i < count; i++)
        is_placed[members[i].input - program->inputs.at] = true;
    for (int i = 0; i < program->leaf_count; i++)
        count -= by_leaf[i] != NULL;
    *out_stray_count = count;
    return count > spare_count ? members_mismatch(program, by_leaf, is_placed) : NULL;
}

static const char *join(Scope *scope, int count, const char *const *names)
{
    const char *text = count > 0 ? names[0] : "none";
    for (int i = 1; i < count && i < MOST_NAMES_LISTED; i++)
        text = scope_format(scope, "%s, %s", text, names[i]);
    if (count > MOST_NAMES_LISTED)
        return scope_format(scope, "%s and %d more", text, count - MOST_NAMES_LISTED);
    return text;
}

/* Those that have no partner come first, as the lists may be cut short. */
xp_error *members_mismatch(const Program *program, const Input *const *by_leaf,
                           const bool *is_placed)
{
    Scope *scope = program->scope;
    const Inputs *inputs = &program->inputs;
    const char **names = own_names(program);
    const char **leaves = SCOPE_ARRAY(scope, const char *, program->leaf_count);
    const char **members = SCOPE_ARRAY(scope, const char *, inputs->count);
    bool *is_bound = SCOPE_ARRAY(scope, bool, inputs->count);
    for (int i = 0; i < program->leaf_count; i++)
        if (by_leaf[i])
            is_bound[by_leaf[i] - inputs->at] = true;
    int leaf_count = 0, member_count = 0;
    const Input *stray = NULL;
    for (int bound = 0; bound < 2; bound++) {
        for (int i = 0; i < program->leaf_count; i++)
            if (*names[i] && (by_leaf[i] != NULL) == bound)
                leaves[leaf_count++] = names[i];
        for (int i = 0; i < inputs->count; i++) {
            if (!is_placed[i] || is_bound[i] != bound)
                continue;
            stray = stray ? stray : &inputs->at[i];
            members[member_count++] = inputs->at[i].file.name;
        }
    }
    return xh_error(
        XP_INVALID_ARGUMENT,
        "%s: no parameter has that name\n  the arrays are: %s\n  the parameters are: %s",
        stray ? stray->origin : "an array", join(scope, member_count, members),
        join(scope, leaf_count, leaves));
}
