#include "arrays/path.h"

#include <ctype.h>
#include <string.h>

typedef struct {
    const char *start, *end;
    bool splits_at_underscores;
} Path;

bool path_is_label(const char *parameter)
{
    return *parameter == '%';
}

/* Two underscores or more always stand between keys, as XLA writes brackets and quotes so. */
static bool is_separator(Path path, const char *at)
{
    if (*at != '_')
        return strchr("[]()'\"./:|,% ", *at);
    return path.splits_at_underscores || at[1] == '_' || (at > path.start && at[-1] == '_');
}

/* Cuts the last key from the path, and returns its length. It starts at the new end. */
static size_t take_key(Path *path)
{
    while (path->end > path->start && is_separator(*path, path->end - 1))
        path->end--;
    const char *end = path->end;
    while (path->end > path->start && !is_separator(*path, path->end - 1))
        path->end--;
    return (size_t)(end - path->end);
}

/* Where in `whole` the keys of `tail` begin, if they are its last. Otherwise NULL. */
static const char *find_tail(Path whole, Path tail)
{
    const char *start = NULL;
    for (size_t length; (length = take_key(&tail)); start = whole.end)
        if (take_key(&whole) != length || memcmp(whole.end, tail.end, length) != 0)
            return NULL;
    return start;
}

static Path path_of(const char *name)
{
    return (Path){name, name + strlen(name)};
}

/* XLA makes a label unique with a dot and a number. */
static Path path_of_label(const char *label)
{
    Path path = {label, strrchr(label, '.'), true};
    return path.end && isdigit((unsigned char)path.end[1]) ? path
                                                           : (Path){label, strchr(label, 0), true};
}

PathMatch path_match(const char *parameter, const char *member)
{
    if (*parameter && strcmp(parameter, member) == 0)
        return (PathMatch){PATH_IDENTICAL};
    Path strict = path_is_label(parameter) ? path_of_label(parameter) : path_of(parameter);
    PathLikeness likeness = PATH_SAME_KEYS;
    const char *start = find_tail(strict, path_of(member));
    if (!start) {
        likeness = PATH_BUT_FOR_UNDERSCORES;
        start = find_tail((Path){strict.start, strict.end, true},
                          (Path){member, strchr(member, 0), true});
    }
    /* The member spells whole keys: w is not layer_w. */
    if (!start || (start > parameter && !is_separator(strict, start - 1)))
        return (PathMatch){PATH_UNLIKE};
    while (start > parameter && is_separator(strict, start - 1))
        start--;
    return (PathMatch){likeness, (size_t)(start - parameter)};
}
