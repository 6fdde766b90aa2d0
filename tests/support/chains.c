#include "support/chains.h"

#include "base/text.h"
#include "support/check.h"

const char *repeat(const char *head, const char *link, int count, const char *tail)
{
    Text text = {test_arena()};
    text_print(&text, "%s", head);
    for (int i = 1; i <= count + 1; i++)
        for (const char *at = i <= count ? link : tail; *at; at++)
            if (*at == '@' || *at == '$')
                text_print(&text, "%d", i - (*at == '$'));
            else
                text_append(&text, *at == '^' ? "@" : at, 1);
    return text_string(&text);
}

#define SHUFFLE(from, to)                                                          \
    "r@ = s32[6,5,7] reshape(" from ") t@ = transpose(r@), dimensions={0,2,1} " to \
    " = s32[6,35] reshape(t@) "
#define TWICE "v$, v$, "

static const char *const steps[CHAIN_KIND_COUNT] = {
    SHUFFLE("v$", "s@") "v@ = not(s@)",
    "t@ = transpose(v$), dimensions={1,0} v@ = s32[6,35] reshape(t@)",
    "r@ = s32[7,2,5,3] reshape(v$) t@ = transpose(r@), dimensions={2,0,3,1} "
    "v@ = s32[6,35] reshape(t@)",
    SHUFFLE("v$", "s@") "v@ = add(v$, s@)",
    SHUFFLE("v$",
            "s@") "a@ = slice(s@), slice={[0:6], [0:3]} b@ = slice(s@), slice={[0:6], [3:35]} "
                  "v@ = concatenate(b@, a@), dimensions={1}",
    "a@ = reverse(v$), dimensions={0} b@ = slice(a@), slice={[0:6], [1:35]} "
    "p@ = pad(b@, one), padding=0_0x0_1 " SHUFFLE("p@", "v@"),
    "c@ = concatenate(" TWICE TWICE TWICE "v$, v$), dimensions={1} "
    "v@ = slice(c@), slice={[0:6], [0:280:8]}",
    "g@ = gather(v$, rows), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, "
    "index_vector_dim=1, slice_sizes={1,35} " SHUFFLE("g@", "v@"),
};

const char *chain_text(int kind, int length)
{
    return repeat("v0 = s32[6,35] parameter(0) one = s32[] constant(1) "
                  "rows = s32[6,1] constant({{3}, {0}, {5}, {1}, {2}, {4}})\n",
                  text_format(test_arena(), "%s\n", steps[kind]), length, "");
}
