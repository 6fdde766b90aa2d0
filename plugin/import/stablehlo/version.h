/* The StableHLO version in which hosts should serialize programs for us. Every earlier one is read
 * too, and so is a later one as long as it uses no op that we have not met. */
#pragma once

enum {
    STABLEHLO_VERSION_MAJOR = 1,
    STABLEHLO_VERSION_MINOR = 25,
    STABLEHLO_VERSION_PATCH = 0,
};
