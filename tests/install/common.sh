# What the checks of an installation share. scripts/check-install runs them.
# shellcheck shell=bash

set -euo pipefail

fail() {
    echo "$0: $*" >&2
    exit 1
}

# expect TEXT COMMAND...: the command succeeds, and prints that among the rest.
expect() {
    local output
    output=$("${@:2}" 2>&1) || fail "${*:2} failed: $output"
    [[ $output == *"$1"* ]] || fail "${*:2} did not print '$1': $output"
    echo "ok: ${*:2}"
}

expect_failure() {
    local output
    ! output=$("${@:2}" 2>&1) || fail "${*:2} succeeded: $output"
    [[ $output == *"$1"* ]] || fail "${*:2} did not print '$1': $output"
    echo "ok: $1"
}

expect_no_command() {
    ! command -v "$@" || fail "this root is not clean"
}

apt_get() {
    DEBIAN_FRONTEND=noninteractive apt-get -qq "$@" >/tmp/apt.log 2>&1 || fail "$(</tmp/apt.log)"
}

# expect_softmax EXAMPLES
expect_softmax() {
    expect 0.6652 xla-host run "$1/softmax.mlir" '[[1, 2, 3], [0, 0, 0]]'
}

# expect_training EXAMPLES: JAX gets the same loss on the plugin as on XLA:CPU, to two places.
expect_training() {
    JAX_PLATFORMS=xla_exec python "$1/train.py" | awk '{ print }
        /^loss at step 500/ { agrees = $5 < 0.1 && ($5 - $6) ^ 2 < 1e-4 } END { exit !agrees }' ||
        fail "the network did not train"
}

# expect_embedding EXAMPLES: a C program builds on the installed library, and finds the plugin.
expect_embedding() {
    # shellcheck disable=SC2046
    cc "$1/embed.c" $(pkg-config --cflags --libs xla-host) -o /tmp/embed
    expect "321 654" /tmp/embed
}

# expect_object EXAMPLES: the softmax, compiled ahead of time and linked.
expect_object() (
    cd "$(mktemp -d)"
    xla-host compile "$1/softmax.mlir" --object -o model.o
    cat >main.c <<'END'
#include <stdio.h>
#include "model.h"
_Alignas(64) float x[6] = {1, 2, 3}, y[6], room[MODEL_WORKSPACE_SIZE];
int main(void) { return model_run((const void *[]){x}, (void *[]){y}, room) || !printf("%.3f", y[2]); }
END
    # shellcheck disable=SC2046
    cc main.c model.o $(pkg-config --static --cflags --libs xla-exec-runtime)
    expect 0.665 ./a.out
)
