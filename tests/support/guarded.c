#include "support/guarded.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/integer.h"

/* One reads as NaN or -1, and the other as a huge number that no maximum would ignore. */
static const unsigned char garbage[] = {[GUARD_END] = 0xff, [GUARD_START] = 0x7b};

/* Mapping pages and faulting them in would cost a test more than its program does, so mappings
 * are used again. One of class c has room for 2^c pages between its guards, and closes those that
 * its block does not need. */
enum { KEPT_CLASSES = 13 };

typedef struct Mapping {
    struct Mapping *next_spare;
    int size_class;
    char *pages;
    size_t open_size;
    bool is_read_only;
} Mapping;

static Mapping *spares[KEPT_CLASSES];

static size_t size_with_guards(int size_class)
{
    return (((size_t)1 << size_class) + 2) * getpagesize();
}

static Mapping *take_mapping(size_t size)
{
    int size_class = 0;
    while ((size_t)getpagesize() << size_class < size)
        size_class++;
    Mapping *mapping = size_class < KEPT_CLASSES ? spares[size_class] : NULL;
    if (mapping) {
        spares[size_class] = mapping->next_spare;
        return mapping;
    }
    mapping = malloc(sizeof *mapping);
    char *start = mapping ? mmap(NULL, size_with_guards(size_class), PROT_NONE,
                                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)
                          : MAP_FAILED;
    if (start == MAP_FAILED) {
        free(mapping);
        return NULL;
    }
    *mapping = (Mapping){.size_class = size_class, .pages = start + getpagesize()};
    return mapping;
}

static void give_back(void *object)
{
    Mapping *mapping = object;
    if (mapping->size_class < KEPT_CLASSES) {
        mapping->next_spare = spares[mapping->size_class];
        spares[mapping->size_class] = mapping;
        return;
    }
    munmap(mapping->pages - getpagesize(), size_with_guards(mapping->size_class));
    free(mapping);
}

static Status protect(const Mapping *mapping, size_t begin, size_t end, int protection)
{
    if (begin < end && mprotect(mapping->pages + begin, end - begin, protection) != 0)
        return status_out_of_memory();
    return STATUS_OK;
}

/* Makes the first `size` bytes writable, and all the others unreadable. */
static Status open_pages(Mapping *mapping, size_t size)
{
    size_t writable = mapping->is_read_only ? 0 : mapping->open_size;
    TRY(protect(mapping, size, mapping->open_size, PROT_NONE));
    TRY(protect(mapping, writable, size, PROT_READ | PROT_WRITE));
    mapping->open_size = size;
    mapping->is_read_only = false;
    return STATUS_OK;
}

Status guarded_allocate(Arena *arena, size_t size, size_t alignment, GuardSide side,
                        Guarded **out_block)
{
    size_t pages_size = round_up(size, getpagesize());
    Mapping *mapping = take_mapping(pages_size);
    if (!mapping)
        return status_out_of_memory();
    arena_defer(arena, give_back, mapping);
    TRY(open_pages(mapping, pages_size));
    memset(mapping->pages, garbage[side], pages_size);

    size_t offset = side == GUARD_END ? pages_size - round_up(size, alignment) : 0;
    *out_block = ARENA_NEW(arena, Guarded);
    **out_block = (Guarded){mapping->pages + offset, size, mapping, garbage[side]};
    return STATUS_OK;
}

Status guarded_make_read_only(const Guarded *block)
{
    block->mapping->is_read_only = true;
    return protect(block->mapping, 0, block->mapping->open_size, PROT_READ);
}

static bool holds_garbage(const Guarded *block, const char *begin, const char *end)
{
    return begin == end || ((unsigned char)*begin == block->garbage &&
                            memcmp(begin, begin + 1, end - begin - 1) == 0);
}

bool guarded_is_intact(const Guarded *block)
{
    const Mapping *mapping = block->mapping;
    return holds_garbage(block, mapping->pages, block->data) &&
           holds_garbage(block, block->data + block->size, mapping->pages + mapping->open_size);
}
