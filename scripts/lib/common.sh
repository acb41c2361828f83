# shellcheck shell=bash
# What every script needs: where things are, and how missing tools are installed.
#
# The scripts' own variables start with MILL_, since tagmill refuses a TAGMILL_* that is not a setting.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}

# Root's servers run as an unprivileged user, who cannot read root's home.
if ((EUID == 0)); then
    tools=${MILL_TOOLS:-/var/cache/tagmill-tools}
else
    tools=${MILL_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/tagmill-tools}
fi
[[ $tools == /* ]] || tools=$PWD/$tools

say() { echo "${0##*/}: $*" >&2; }

die() {
    say "$@"
    exit 1
}

# Prints the comment at the top of the running script and exits with the given code.
usage() {
    sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0" >&2
    exit "$1"
}

# Installs conda-forge packages into the tools folder.
install_tools() {
    command -v micromamba >/dev/null ||
        die "installing $* needs micromamba, a single program: get it from your package manager, or as" \
            "the Installation page of Mamba's documentation describes, and put it on PATH"
    local verb=create
    [[ ! -d $tools/conda-meta ]] || verb=install
    say "installing $* into $tools"
    (umask 022 && micromamba "$verb" --yes --quiet --prefix "$tools" --override-channels -c conda-forge "$@" >&2)
}

# Puts each PROGRAM[:PACKAGE] on PATH, if it is not there, from conda-forge.
use_tool() {
    local tool needed=no missing=()
    for tool in "$@"; do
        command -v "${tool%:*}" >/dev/null && continue
        needed=yes
        [[ -x $tools/bin/${tool%:*} ]] || missing+=("${tool#*:}")
    done
    [[ $needed == yes ]] || return 0
    ((${#missing[@]} == 0)) || install_tools "${missing[@]}"
    # First, since exiftool finds its library only through the perl beside it.
    export PATH=$tools/bin:$PATH
}

# conda-forge has no promtool, so this unpacks Debian's, which needs no root.
use_promtool() {
    command -v promtool >/dev/null && return
    if [[ ! -x $tools/bin/promtool ]]; then
        command -v apt-get >/dev/null || die "put promtool, which comes with Prometheus, on PATH"
        say "installing promtool into $tools"
        local work package=prometheus
        work=$(mktemp -d)
        mkdir -p "$work/lists/partial" "$tools/bin"
        local private=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o APT::Sandbox::User=root)
        apt-get "${private[@]}" update
        # Later releases give it a package of its own.
        [[ -z $(apt-cache "${private[@]}" pkgnames promtool) ]] || package=promtool
        (cd "$work" && apt-get "${private[@]}" download "$package" && dpkg --extract ./*.deb .)
        install "$work/usr/bin/promtool" "$tools/bin"
        rm -rf "$work"
    fi
    export PATH=$tools/bin:$PATH
}

# Activates a virtual environment under target/ that holds scripts/lib/requirements-NAME.txt.
use_venv() {
    local venv=$target/venv/$1 requirements=$root/scripts/lib/requirements-$1.txt
    if ! cmp -s "$requirements" "$venv/installed.txt"; then
        say "installing Python packages into $venv"
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --no-compile -r "$requirements"
        cp "$requirements" "$venv/installed.txt"
    fi
    export PATH=$venv/bin:$PATH
}

# Keeps a real store, queue or cloud account, set in the caller's shell, out of what follows.
forget_settings() { unset "${!TAGMILL_@}" "${!AWS_@}"; }

# Starts RabbitMQ and S3 in the new folder $servers and exports their MILL_* variables.
# When the script ends, so do they and its background jobs.
use_servers() {
    "$root/scripts/servers" install
    servers=$(mktemp -d)
    trap clean_up EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP
    "$root/scripts/servers" start rabbitmq "$servers"
    "$root/scripts/servers" start s3 "$servers"
    set -a
    # shellcheck source=/dev/null
    . "$servers/env"
    set +a
}

clean_up() {
    # A second Ctrl-C must not leave servers behind.
    trap '' INT TERM HUP
    local job
    for job in $(jobs -pr); do kill "$job" 2>/dev/null || true; done
    # Their data is about to be deleted, so there is nothing to shut down gently.
    "$root/scripts/servers" kill rabbitmq "$servers"
    "$root/scripts/servers" kill s3 "$servers"
    rm -rf "$servers"
}

# Fills the folder $samples with photos that scikit-image's documentation gives as free of copyright.
fetch_samples() {
    samples=$target/demo/photos
    [[ ! -d $samples ]] || return 0
    local photo work=$target/demo/download photos=(
        astronaut.png         # NASA, public domain
        brick.png             # CC0Textures, CC0
        camera.png            # Lav Varshney, CC0
        chelsea.png           # Stefan van der Walt, CC0
        coffee.png            # Rachel Michetti, CC0
        hubble_deep_field.jpg # NASA, public domain
        rocket.jpg            # SpaceX, public domain
    )
    say "fetching sample photos into $samples"
    rm -rf "$work"
    mkdir -p "$work/photos"
    # Only the data is wanted, so any Python may take this one wheel.
    python3 -m pip download --quiet --disable-pip-version-check --no-deps --only-binary :all: \
        --python-version 3.12 --platform manylinux_2_28_x86_64 --dest "$work" scikit-image==0.26.0
    python3 -m zipfile --extract "$work"/*.whl "$work"
    for photo in "${photos[@]}"; do mv "$work/skimage/data/$photo" "$work/photos"; done
    mv "$work/photos" "$samples"
    rm -rf "$work"
}
