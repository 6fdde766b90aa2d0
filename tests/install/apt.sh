# The Debian packages, in a clean root.
# shellcheck shell=bash source=tests/install/common.sh
source common.sh

list_files() {
    find /etc /opt /root /usr /var/lib -path /var/lib/apt -prune -o -path /var/lib/dpkg -prune \
        -o -print | sort
}

completions_of() (
    # shellcheck disable=SC1091
    source /usr/share/bash-completion/completions/xla-host
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
    _xla_host "$1"
    echo "${COMPREPLY[*]}"
)

apt_get update
apt_get install ./*.deb
expect_no_command cc gcc clang as
expect_softmax /usr/share/doc/xla-host/examples
expect "/xla-plugins/libxla_exec.so (installed)" python3 -m xla_exec
expect compile completions_of xla-host com
expect --out completions_of xla-host run --o

# Python leaves files of its own, so the count starts once that is installed.
apt_get purge '*xla*'
list_files >/tmp/before
! grep xla /tmp/before || fail "purging left these behind"
apt_get install ./*.deb
expect "(installed)" python3 -m xla_exec
apt_get purge '*xla*'
list_files | diff /tmp/before - || fail "purging did not restore the root"
echo "ok: purging leaves nothing behind"

apt_get install --no-install-recommends ./*.deb python3-venv man-db
expect "xla-host run" man xla-host
python3 -m venv --system-site-packages /tmp/venv
PATH=/tmp/venv/bin:$PATH
pip install --quiet --no-compile jax
plugin=$(dpkg --listfiles xla-exec-plugin | grep 'libxla_exec.so$')
export XLA_PLUGIN_PATH=$plugin
expect "$plugin (from XLA_PLUGIN_PATH)" python -m xla_exec
expect_training /usr/share/doc/python3-xla-exec/examples
unset XLA_PLUGIN_PATH

# with_glue_edited SCRIPT: the report of a copy of the Python package, as if of another version.
with_glue_edited() (
    cd "$(mktemp -d)"
    cp -r /usr/lib/python3/dist-packages/xla_exec .
    sed -i "$1" xla_exec/plugin.py
    python -m xla_exec
)
expect_failure "or later, and this is 0.0.1" with_glue_edited 's/^VERSION = .*/VERSION = "0.0.1"/'
expect_failure "and this package needs 99" with_glue_edited '/^CONTROLS_MAJOR_VERSION/s/=.*/= 99/'

apt_get install --no-install-recommends gcc libc6-dev pkgconf
expect_embedding /usr/share/doc/libxla-host-dev/examples
expect_object /usr/share/doc/xla-host/examples

apt_get install --no-install-recommends hyperfine
hyperfine --shell=none --warmup=20 --runs=300 --style=none --export-csv=/tmp/start.csv \
    --command-name=start "xla-host run examples/softmax.mlir '[[1, 2, 3], [0, 0, 0]]'" 2>/dev/null
awk -F, 'NR == 2 { printf "from start to result: a median of %.1f ms\n", 1000 * $4; exit $4 >= 0.01 }' \
    /tmp/start.csv || fail "xla-host is slow to start"
