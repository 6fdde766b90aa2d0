# The tarball, in a clean root that gets only the packages which its manual lists.
# shellcheck shell=bash source=tests/install/common.sh
source common.sh

mkdir source build
tar -xf xla-exec-*.tar.gz -C source --strip-components=1
read -ra packages < <(sed -n '/^apt install gcc/,/[^\\]$/p' source/docs/install.md | tr -d '\\\n'; echo)
apt_get update
apt_get install --no-install-recommends "${packages[@]:2}"
expect_no_command python python3 nvcc

cd build
../source/configure --quiet --disable-tests CFLAGS=-O2
make --silent built-sources
TIMEFORMAT='the plugin builds in %0R s, with %0U + %0S s of CPU'
time make --silent -j"${JOBS:-$(nproc)}" libxla_exec.la
make --silent -j"${JOBS:-$(nproc)}"
make --silent install-strip >/dev/null
ldconfig

size=$(stat --format=%s /usr/local/lib/xla-plugins/libxla_exec.so)
echo "the stripped plugin has $size bytes"
((size < 5000000)) || fail "the plugin is too large"
expect_softmax ../examples
expect_embedding ../examples

make --silent uninstall >/dev/null
! find /usr/local ! -type d | grep xla || fail "make uninstall left these behind"
