/* An image is a plan as data that a linker can place, for an object file.
 *
 * To freeze a struct is to adopt a copy of it, and then to deal with each pointer in that copy: to
 * adopt what it points to, to name that, or to clear it if a run never follows it. The copies are
 * then run by the same functions as the originals. `place` is always the address of such a pointer.
 */
#pragma once

#include "base/linkage.h"
#include "base/table.h"
#include "base/vector.h"

typedef enum { IMAGE_CODE, IMAGE_CONSTANTS, IMAGE_PLAN, IMAGE_PART_COUNT } ImagePart;

typedef struct {
    const void *bytes;
    int64_t size, offset;
} ImageBlock;

/* An address that the linker fills in: `addend` bytes into the symbol or, with none, the part. */
typedef struct {
    void *place;
    const char *symbol;
    ImagePart part;
    int64_t addend;
} ImageLink;

/* Start from the arena. */
typedef struct Image {
    Arena *arena;
    struct {
        VECTOR(ImageBlock) blocks;
        int64_t size;
    } parts[IMAGE_PART_COUNT];
    VECTOR(ImageLink) links;
    Table known[IMAGE_PART_COUNT];
} Image;

/* Adds a copy that nothing points to. The first lies at the start of IMAGE_PLAN. */
void *image_add(Image *image, const void *original, size_t size);
/* Returns the copy to deal with, or NULL if there is nothing to copy or it was adopted before. */
void *image_adopt(Image *image, void *place, size_t size);
/* For bytes that hold no pointer. They are read only when the image is written. */
void image_adopt_constants(Image *image, void *place, size_t size);
void image_link(Image *image, ImageLink link);
/* For something that is declared IN_RUNTIME. */
void image_name(Image *image, void *place, const char *name);

/* The offset in IMAGE_PLAN of each link's place. */
int64_t *image_find_places(const Image *image);

/* So that equal programs give equal bytes. */
#if __has_builtin(__builtin_clear_padding)
#define IMAGE_CLEAR_PADDING(copy) __builtin_clear_padding(copy)
#else
#define IMAGE_CLEAR_PADDING(copy) ((void)(copy))
#endif
