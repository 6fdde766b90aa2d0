# The wheel, in a clean root, which has none of the libraries that it bundles.
# shellcheck shell=bash source=tests/install/common.sh
source common.sh

apt_get update
apt_get install --no-install-recommends python3-venv
expect_no_command cc gcc clang as
python3 -m venv /tmp/venv
PATH=/tmp/venv/bin:$PATH
pip install --quiet --no-compile "$(echo ./*.whl)[jax]"
bash bundle.sh "$PWD/examples"
