# bundle.sh EXAMPLES: the Python on PATH has the package, with the plugin and xla-host in it.
# shellcheck shell=bash source=tests/install/common.sh
source "$(dirname "$0")/common.sh"

unset XLA_PLUGIN_PATH PYTHONPATH
cd /
expect "/site-packages/xla_exec/libxla_exec.so (bundled)" python -m xla_exec
expect_softmax "$1"
expect_training "$1"
# The LAPACK here is SciPy's, since a wheel cannot count on the system's.
JAX_PLATFORMS=xla_exec expect "[1. 3.]" python -c \
    'import jax.numpy as n; print(n.linalg.eigvalsh(n.array([[2., 1], [1, 2]])).round(3))'
if command -v cc pkg-config >/dev/null; then
    PKG_CONFIG_PATH=$(python -c 'import xla_exec; print(*xla_exec.__path__)') expect_object "$1"
fi
