/* Emits the code for one element, in each lane, of any instruction of a fusion. It is the half of
 * code generation that knows what the ops mean; a device's schedule supplies the loops. */
#pragma once

#include "emit/element/element.h"
#include "emit/index.h"

/* Where a kernel keeps an array. */
typedef struct {
    KirValue *address;
    Element *elements; /* all of them, one lane each, if they are in registers; or NULL */
    bool is_stale;     /* the registers have not been stored at `address` */
    /* The schedule is reading it in square tiles, across its rows: see Emitter.tile_column. */
    bool is_transposed;
    int64_t fetch_distance; /* if not 0, reading a vector fetches the one so many elements on */
    const Index *last_read; /* the offset at which the emitter last read it, if it has */
} Array;

/* Which element of an instruction is wanted. Equal points are one object. */
typedef struct {
    /* Lanes outside the mask may have indices outside the array. NULL if there are none. */
    KirValue *mask;
    int rank;
    const Index *at[];
} Point;

typedef enum { ACCESS_READ, ACCESS_WRITE, ACCESS_IOTA } AccessKind;

typedef struct {
    AccessKind kind;
    int parameter; /* the array that is read, or -1 */
    const Index *offset;
} Access;

/* The code tests whether `index` is at least `bound`. */
typedef struct {
    const Index *index;
    int64_t bound;
} Threshold;

/* What the code for one point would do. A schedule is chosen from this. */
typedef struct {
    VECTOR(Access) accesses;
    VECTOR(Threshold) thresholds;
    int64_t cost; /* of the arithmetic, in simple instructions */
} Survey;

/* Start from `space`, and either `parameters` or `survey`. */
typedef struct {
    IndexSpace space;
    Array *const *parameters;
    Survey *survey;  /* filled in place of emitting anything useful */
    int tile_column; /* which of a tile's consecutive columns the current point reads, or -1 */
    bool prefetches; /* each contiguous vector that is read, for code whose values go unused */
    Table points, known;
    /* If not NULL, by id: elements that the schedule already has for the current position. */
    const Element *given;
    /* A vector within one piece of a pad or a concatenation branches past the others. It pays in a
     * long loop whose points share no loads. No parameter may be stale. */
    bool branches_at_edges;
} Emitter;

const Point *emitter_point(Emitter *emitter, Shape shape, const Index *const *indices,
                           KirValue *mask);

/* The instruction is an array. Asking again for the same point emits nothing. */
Element emit_element(Emitter *emitter, const HloInstruction *instruction, const Point *point);
Element emit_only_element(Emitter *emitter, const HloInstruction *instruction);

/* Whether low <= index < limit. A constant, if the index's bounds decide it. */
KirValue *emit_within(Emitter *emitter, const Index *index, int64_t low, int64_t limit);
/* `point`'s mask, narrowed to where `condition` holds. */
KirValue *emit_mask(Emitter *emitter, const Point *point, KirValue *condition);
bool emit_is_never(const KirValue *condition);

/* Memory: memory.c */

/* Stands for any value in a survey. */
Element emit_unknown(Emitter *emitter, ElementType type);
Element emit_parameter(Emitter *emitter, const HloInstruction *parameter, const Point *point);
/* Reads an array that the kernel also writes. */
Element emit_reload(Emitter *emitter, const Array *array, ElementType type, const Index *offset);
void emit_prefetch(Emitter *emitter, const Array *array, ElementType type, const Index *offset);
void emit_store(Emitter *emitter, Array *array, const Index *offset, Element element);
/* Makes the array's memory hold what its registers do. */
void emit_spill(KirBuilder *builder, Array *array, Shape shape);
/* All the elements of a small array, from its registers or else from memory. */
Element *emit_unpack(Arena *arena, KirBuilder *builder, const Array *array, Shape shape);

/* Indices that are data: indexing.c */

/* `point` moved by the starts of a dynamic slice or update, forward (1) or back (-1). */
const Index **emit_moved_by_starts(Emitter *emitter, const HloInstruction *instruction,
                                   const Point *point, int direction);
Element emit_dynamic_slice(Emitter *emitter, const HloInstruction *slice, const Point *point);
Element emit_gather(Emitter *emitter, const HloInstruction *gather, const Point *point);
/* Where a dynamic-update-slice puts the element of its update at `point`. */
const Index *emit_update_offset(Emitter *emitter, const HloInstruction *update, const Point *point);
/* The same for a scatter, with whether the element's window lies inside the operand. */
const Index *emit_scatter_offset(Emitter *emitter, const HloInstruction *scatter,
                                 const Point *point, KirValue **out_inside);

/* Arrays that are pieced together: pieces.c */

Element emit_pad(Emitter *emitter, const HloInstruction *pad, const Point *point);
Element emit_concatenate(Emitter *emitter, const HloInstruction *concatenate, const Point *point);
Element emit_dynamic_update(Emitter *emitter, const HloInstruction *update, const Point *point);

/* Elements that are folds of others: fold.c */

Element emit_short_reduce(Emitter *emitter, const HloInstruction *reduce, const Point *point);
/* One element for each of its inputs. */
Element *emit_reduce_window(Emitter *emitter, const HloInstruction *reduce, const Point *point);
Element emit_convolution(Emitter *emitter, const HloInstruction *convolution, const Point *point);
/* The input's index under one tap of the window at `position`. Narrows `*inside` to where that is
 * neither padding nor a hole. */
const Index *emit_under_tap(Emitter *emitter, HloWindowDimension window, const Index *position,
                            const Index *tap, int64_t size, KirValue **inside);
