# What the scripts share: system packages, Python environments, build folders and named steps.
# shellcheck shell=bash

set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

root=$PWD
work=$root/build-scripts # Everything that the scripts make.
# shellcheck disable=SC2034
version=$(<python/xla_exec/VERSION)
jobs=${JOBS:-$(nproc)}
release=$(realpath -m "${XLA_EXEC_BUILD:-$work/release}")
sanitized=$work/sanitized
# The environments are installed uncompiled, so only what is imported gets compiled, and only once.
unset PYTHONDONTWRITEBYTECODE
export PYTHONPYCACHEPREFIX=$work/bytecode
mkdir -p "$work/locks" "$work/logs"

fail() {
    echo "$(basename "$0"): $*" >&2
    exit 1
}

# Ends a step that cannot run on this machine. CI must run them all.
skip() {
    [[ -z ${CI-} ]] || fail "$*"
    echo "skipped: $*"
    exit 77
}

# exclusively NAME COMMAND...: steps run side by side, and take turns at what they share. The
# command may itself ask for that turn, even from another script.
exclusively() {
    local lock=$work/locks/$1
    shift
    (
        [[ ${HELD_LOCKS-} == *"[$lock]"* ]] || flock 9
        HELD_LOCKS="${HELD_LOCKS-}[$lock]" "$@"
    ) 9>"$lock"
}

install_missing_packages() {
    local package missing=() as_root=()
    for package; do
        [[ $(dpkg-query -Wf '${Status}' "$package" 2>/dev/null) == *" installed" ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || as_root=(sudo)
    echo "Installing ${missing[*]}"
    "${as_root[@]}" apt-get -qq update
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get -qq install --no-install-recommends "${missing[@]}" >/dev/null
}

# Installs Debian packages. Elsewhere that is left to the user, and configure names what is missing.
need_packages() {
    if command -v apt-get >/dev/null; then
        exclusively apt install_missing_packages "$@"
    fi
}

need_build_tools() {
    need_packages gcc libc6-dev make autoconf automake libtool pkgconf protobuf-c-compiler \
        libprotobuf-c-dev libjansson-dev libxxhash-dev libzydis-dev libcriterion-dev \
        zlib1g-dev liblapack3
    exclusively autoreconf sh -c "test -f Makefile.in || autoreconf --install"
}

# configure_in FOLDER OPTION...: leaves a folder that is configured already as it is.
configure_in() {
    local folder=$1
    shift
    need_build_tools
    [[ ! -f $folder/Makefile ]] || return 0
    mkdir -p "$folder"
    (cd "$folder" && "$(realpath --relative-to=. "$root")/configure" --quiet "$@")
}

make_in() {
    local folder=$1
    shift
    make --silent --no-print-directory -j"$jobs" -C "$folder" "$@"
}

configure_release() {
    configure_in "$release" --enable-werror CFLAGS=-O2
}

# build_release TARGET...: the optimised build that the Python tests and the demo run on.
build_release() {
    exclusively release configure_release
    # Automake's `all` starts a second make, which would race with the other targets.
    [[ $1 != all ]] || exclusively release make_in "$release" all
    exclusively release make_in "$release" "$@"
    export XLA_EXEC_BUILD=$release XLA_PLUGIN_PATH=$release/.libs/libxla_exec.so
}

build_has_cuda() {
    grep -q 'CUDA_ROOT "[^"]' "$release/config.h"
}

# The build that is checked by AddressSanitizer and UndefinedBehaviorSanitizer, and can be fuzzed.
configure_sanitized() {
    need_packages clang libclang-rt-dev llvm
    exclusively sanitized configure_in "$sanitized" --enable-werror --enable-fuzzers \
        --with-sanitizer=address,undefined CC=clang CFLAGS="-O1 -gline-tables-only"
}

# Prints the path of a Python that is at least 3.MINOR, or nothing.
find_python() {
    local minor=$1 python
    for python in python3 python3.{12..15} "$work/conda/bin/python3"; do
        "$python" -c "import sys, ensurepip; assert sys.version_info >= (3, $minor)
print(sys.executable)" 2>/dev/null && return
    done
    if command -v micromamba >/dev/null; then
        micromamba create --quiet --yes --prefix "$work/conda" --channel conda-forge \
            "python=3.$minor" >&2
        echo "$work/conda/bin/python3"
    fi
}

fill_environment() {
    local requirements=$1 minor=$2 python
    ! cmp --silent "$requirements" "$venv/requirements.txt" || return 0
    need_packages python3-venv
    python=$(find_python "$minor")
    [[ $python ]] || skip "this needs Python 3.$minor or later, or micromamba to fetch it"
    "$python" -m venv --clear "$venv"
    "$venv/bin/pip" install --quiet --no-compile --requirement "$requirements"
    cp "$requirements" "$venv/requirements.txt"
}

# need_environment NAME [MINOR]: sets $venv to one that has tests/requirements/NAME.txt.
need_environment() {
    venv=$work/venv-$1
    exclusively "venv-$1" fill_environment "tests/requirements/$1.txt" "${2:-11}"
}

# extend_environment NAME: sets $venv to a new one that also sees all that is in the present one,
# which other steps share and which therefore must not change.
extend_environment() {
    local base=$venv packages
    venv=$work/venv-$1
    "$base/bin/python" -m venv --clear "$venv"
    packages=("$base"/lib/*/site-packages "$venv"/lib/*/site-packages)
    echo "${packages[0]}" >"${packages[1]}/base.pth"
}

# Sets $venv to one with the TensorFlow that a user of the extra gets, on a Python that allows the
# newest NumPy. The package itself is taken out again, so that the checkout is what runs.
need_tensorflow() {
    need_environment tensorflow 12
    XLA_EXEC_BUNDLE=no exclusively glue "$venv/bin/pip" wheel --quiet --no-deps -w "$venv/wheel" .
    local wheel=$venv/wheel/xla_exec-$version-py3-none-any.whl
    "$venv/bin/pip" install --quiet --no-compile "${wheel}[tensorflow]"
    "$venv/bin/pip" uninstall --quiet --yes xla-exec
}

# Runs the function step_NAME in a shell of its own, and notes how that went.
run_step() {
    local name=$1 status TIMEFORMAT='%0R %0U %0S' wall user system
    echo "== $name"
    set +e
    { time { (
        set -e
        "step_${name//-/_}"
    ) 2>&1; }; } 2>"$summary.$name.time"
    status=$?
    set -e
    case $status in
    0) status=passed ;;
    77) status=skipped ;;
    *) status=FAILED ;;
    esac
    read -r wall user system <"$summary.$name.time"
    printf '%-14s %-8s %4d s, %4d s of CPU\n' "$name" $status "$wall" $((user + system)) >>"$summary"
}

# Takes whichever steps no other lane has, and prints the output of each in one piece.
run_lane() {
    local name
    for name; do
        mkdir "$summary.$name" 2>/dev/null || continue
        run_step "$name" >"$work/logs/$name.log"
        exclusively output cat "$work/logs/$name.log"
    done
}

# Ends the script with its usage unless each argument names a step.
check_step_names() {
    local name
    # shellcheck disable=SC2154
    for name; do
        if [[ " ${steps[*]} ${long_steps[*]} " != *" $name "* ]]; then
            echo "usage: $0 [STEP...]"
            echo "steps: ${steps[*]}"
            echo "only by name: ${long_steps[*]}"
            [[ $name == --help ]]
            exit
        fi
    done
}

# run_steps [NAME...]: the named steps in order or, with no name, all of $steps, two at a time.
run_steps() {
    local name scratch
    check_step_names "$@"
    scratch=$(mktemp -d)
    summary=$scratch/summary
    if (($#)); then
        for name; do run_step "$name"; done
    else
        ((jobs == 1)) || run_lane "${steps[@]}" &
        (run_lane "${steps[@]}") # or its time would include the other lane's
        wait
    fi
    local results
    results=$(<"$summary")
    rm -r "$scratch"
    printf '\n%s\n' "$results"
    [[ $results != *FAILED* ]]
}
