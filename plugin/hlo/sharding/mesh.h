/* Meshes, and what is said in terms of their axes: shardings, and the groups of a collective.
 * Shardy and XLA spell these alike, but for the quotes around a name and the list of devices. */
#pragma once

#include "hlo/sharding/sharding.h"

/* What is left of a text. Each reader moves past what it has read. */
typedef struct {
    Arena *arena;
    const char *at, *end;
} MeshText;

typedef struct {
    const char *name; /* as it stands between its quotes, not terminated */
    size_t name_length;
    int size;
} MeshAxis;

typedef struct {
    VECTOR(MeshAxis) axes;
    IntList devices; /* row-major */
    bool is_single;  /* it has no axes, and names the one device that computes a value */
} Mesh;

/* Along the axes in a set, in which bit i stands for axis i. */
const Split *mesh_split(Arena *arena, const Mesh *mesh, uint64_t axes);

/* Reads `word` if it comes next, after any blanks. */
bool mesh_accept(MeshText *text, const char *word);
Status mesh_expect(MeshText *text, const char *word);

/* ["x"=2, "y"=4], and perhaps its devices: device_ids=[...], (...) or ([4,2]T(1,0)). */
Status mesh_read(MeshText *text, Mesh *out_mesh);
/* {"x", "y"}, as such a set. */
Status mesh_read_axis_set(MeshText *text, const Mesh *mesh, uint64_t *out_axes);
/* [{"x"}, {"y":(1)2, ?}], unreduced={"z"}. Only the axes in the set `axes` split anything. */
Status mesh_read_sharding(MeshText *text, const Mesh *mesh, uint64_t axes, Sharding *out_sharding);
/* {"x", "y":(1)2}, as the rows of devices that lie along those axes. */
Status mesh_read_groups(MeshText *text, const Mesh *mesh, IntList *out_rows);

/* XLA's spelling of groups, which begins with their mesh: mesh['x'=2,'y'=4] {'y'}. */
Status mesh_read_with_groups(MeshText *text, IntList *out_rows);
