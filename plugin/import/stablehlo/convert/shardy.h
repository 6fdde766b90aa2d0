/* Shardy's meshes and shardings, which both readers leave as the text that Shardy would print. */
#pragma once

#include "hlo/sharding/sharding.h"
#include "import/stablehlo/convert/convert.h"

/* Reads <@mesh, [{"x"}, {?}], unreduced={"y"}>. If `only_axes` is given, as {"x", "y"}, the other
 * axes split nothing. A mesh with no axes gives a sharding for one partition. */
Sharding shardy_sharding(Converter *converter, const MlirAttribute *attribute,
                         const MlirAttribute *only_axes);

/* The groups that the manual `axes` make, in the mesh that `attribute` uses. */
const Split *shardy_manual_groups(Converter *converter, const MlirAttribute *attribute,
                                  const MlirAttribute *axes);

/* The sharding in a dictionary about an argument or a result. Or NULL. */
const HloSharding *shardy_port_sharding(Converter *converter, const MlirAttribute *attributes);
/* What an op with effects says of who runs it: that it is manual, or for one device. Or NULL. */
const HloSharding *shardy_op_sharding(Site *site);

/* Appends the name of an axis, in quotes. */
void shardy_spell_name(Text *text, MlirString name);

/* The rows of devices that a collective joins, from its dictionary of a `mesh` and some `axes`. */
IntList shardy_groups(Converter *converter, const MlirAttribute *groups);
