/* Turns the nodes that xla.compile marked into XlaLaunch nodes, in two steps. */
#pragma once

#include "graph/def/graph.h"

/* The attribute that names a node's cluster. */
#define CLUSTER_MARK "_xla_compile_id"

/* The first step. Each cluster becomes a function, and a node that calls it and has the cluster's
 * name and mark. The arguments are values and then resources, each sorted by name; the results are
 * sorted by name too. The function's name ends in a fingerprint of its content, and one that the
 * graph has already is reused. The new graph is in the arena of the old, and shares its strings. */
Status encapsulate_clusters(const Graph *graph, Graph **out_graph);

/* The second step. Each such call, with the XlaClusterOutput nodes that read it, becomes one
 * XlaLaunch. */
Status build_launches(Graph *graph);

/* Both steps, once it is clear that no cluster has an undeclared output or takes a guaranteed
 * constant. If `dump_folder` is not empty, the graph is written there before, halfway and after,
 * as a GraphDef and as text. */
Status encapsulate(const Graph *graph, const char *dump_folder, Graph **out_graph);
