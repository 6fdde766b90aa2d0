/* Forward substitution in a panel, a strip at a time. The rows that are known are eliminated from a
 * strip by a product, and a small triangle then gives the strip's own. Strips are counted from the
 * end, so that only the first can be short, and that one needs no product. */
#pragma once

#include "base/memory.h"
#include "cpu/routines/triangular/panel.h"

/* Start from the members before `depth`. To go backward, negate the strides of the matrix and of
 * the panel's rows, and pass the addresses of the last elements. */
typedef struct {
    Panel panel;
    MatrixLayout matrix; /* which is lower triangular. Nothing above its diagonal is used. */
    bool unit_diagonal;
    bool factors;  /* substitution_factor() will be called */
    int64_t depth; /* how many known rows are eliminated in one pass over the rest */
    const Kernel *eliminate, *substitute, *factor;
} Substitution;

Status substitution_compile(const RoutineContext *context, Substitution *substitution);
/* Both lie in a copy that the image has adopted. */
void substitution_freeze(Image *image, Substitution *substitution, PanelCopier *copier);

/* Replaces rows [begin, end) of the panel's first `columns` by those of the solution, whose earlier
 * rows they hold. `matrix` is the address of the matrix's row `begin`. Unless that is row zero, the
 * rows are whole strips. */
void substitution_solve(const Substitution *substitution, char *matrix, char *panel,
                        int64_t columns, int64_t begin, int64_t end);

/* The same for a matrix whose rows [begin, end) are the panel's own columns, conjugated. That makes
 * them columns of an upper Cholesky factor, with garbage below the diagonal. Returns whether all
 * the pivots are positive. */
bool substitution_factor(const Substitution *substitution, char *panel, int64_t begin, int64_t end);

/* The kernels: strip.c */

/* Each takes these buffers, and a range of columns that begins with a tile. */
typedef enum {
    STRIP_MATRIX,  /* the strip's rows of the matrix, from the first column that is wanted */
    STRIP_ROWS,    /* the strip, in the panel */
    STRIP_KNOWN,   /* the rows to eliminate */
    STRIP_NUMBERS, /* a StripNumbers */
} StripBuffer;

/* The depth for a matrix that lies in columns. Each is a stream from memory, and the caches hold
 * only so many streams that are a power of two apart. */
enum { DEPTH_ACROSS_COLUMNS = 32 };

typedef struct {
    /* For the kernel's own use: a strip of the matrix, or the reciprocals of its diagonal. */
    _Alignas(MEMORY_ALIGNMENT) char room[DEPTH_ACROSS_COLUMNS * MOST_STRIP_BYTES];
    int64_t count;    /* of the known rows, or else of the strip's */
    int64_t diagonal; /* the panel's column that has the strip's first pivot */
    int32_t has_failed;
} StripNumbers;

void strip_emit_eliminate(KirBuilder *builder, const Substitution *substitution);
void strip_emit_substitute(KirBuilder *builder, const Substitution *substitution);
void strip_emit_factor(KirBuilder *builder, const Substitution *substitution);
