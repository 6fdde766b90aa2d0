/* Long programs, made of copies of one link. */
#pragma once

/* `count` copies of `link`, in which @ stands for the copy's number, $ for the one before, and ^
 * for a plain @. */
const char *repeat(const char *head, const char *link, int count, const char *tail);

enum { CHAIN_KIND_COUNT = 8 };

/* HLO text that moves an s32[6,35] about in `length` steps of one kind. Composed naively, its
 * indices or its code would grow exponentially. */
const char *chain_text(int kind, int length);
