#include "plan/image.h"

#include <stdlib.h>

#include "base/integer.h"
#include "base/memory.h"
#include "base/text.h"

static int64_t add_block(Image *image, ImagePart part, const void *bytes, size_t size)
{
    int64_t alignment = part == IMAGE_PLAN ? sizeof(void *) : MEMORY_ALIGNMENT;
    ImageBlock block = {bytes, (int64_t)size, round_up(image->parts[part].size, alignment)};
    VECTOR_PUSH(image->arena, &image->parts[part].blocks, block);
    image->parts[part].size = block.offset + block.size;
    return block.offset;
}

void *image_add(Image *image, const void *original, size_t size)
{
    void *copy = arena_copy(image->arena, original, size, 1);
    add_block(image, IMAGE_PLAN, copy, size);
    return copy;
}

void image_link(Image *image, ImageLink link)
{
    memset(link.place, 0, sizeof(void *));
    VECTOR_PUSH(image->arena, &image->links, link);
}

static bool is_same_original(const void *item, const void *key)
{
    const ImageBlock *a = item, *b = key;
    return a->bytes == b->bytes && a->size == b->size;
}

static void *adopt(Image *image, void *place, size_t size, ImagePart part)
{
    ImageBlock original = {.size = (int64_t)size};
    memcpy((void *)&original.bytes, place, sizeof original.bytes);
    memset(place, 0, sizeof original.bytes);
    if (!original.bytes || size == 0)
        return NULL;

    uint64_t hash = hash_combine(0, (uintptr_t)original.bytes);
    const ImageBlock *known = table_find(&image->known[part], hash, is_same_original, &original);
    void *copy =
        !known && part == IMAGE_PLAN ? arena_copy(image->arena, original.bytes, size, 1) : NULL;
    if (!known) {
        original.offset = add_block(image, part, copy ? copy : original.bytes, size);
        table_insert(image->arena, &image->known[part], hash,
                     ARENA_COPY(image->arena, &original, 1));
    }
    image_link(image, (ImageLink){.place = place,
                                  .part = part,
                                  .addend = known ? known->offset : original.offset});
    return copy;
}

void *image_adopt(Image *image, void *place, size_t size)
{
    return adopt(image, place, size, IMAGE_PLAN);
}

void image_adopt_constants(Image *image, void *place, size_t size)
{
    adopt(image, place, size, IMAGE_CONSTANTS);
}

void image_name(Image *image, void *place, const char *name)
{
    const char *symbol = text_format(image->arena, RUNTIME_PREFIX "%s", name);
    image_link(image, (ImageLink){.place = place, .symbol = symbol});
}

/* Blocks that overlap are equal. */
static int compare_blocks(const void *first, const void *second)
{
    const ImageBlock *a = first, *b = second;
    uintptr_t x = (uintptr_t)a->bytes, y = (uintptr_t)b->bytes;
    return (x >= y + b->size) - (y >= x + a->size);
}

int64_t *image_find_places(const Image *image)
{
    int count = image->parts[IMAGE_PLAN].blocks.count;
    ImageBlock *blocks = ARENA_COPY(image->arena, image->parts[IMAGE_PLAN].blocks.at, count);
    qsort(blocks, count, sizeof *blocks, compare_blocks);
    int64_t *offsets = ARENA_ARRAY(image->arena, int64_t, image->links.count);
    for (int i = 0; i < image->links.count; i++) {
        const char *place = image->links.at[i].place;
        const ImageBlock *block =
            bsearch(&(ImageBlock){place, 1}, blocks, count, sizeof *blocks, compare_blocks);
        offsets[i] = block->offset + (place - (const char *)block->bytes);
    }
    return offsets;
}
