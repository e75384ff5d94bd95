# shellcheck shell=bash disable=SC2034 # The scripts that source this use its variables.
# What the packaging scripts share. They run from the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-target}")
export CARGO_TARGET_DIR
dist=$CARGO_TARGET_DIR/dist
version=$(sed -n '0,/^version = "\(.*\)"$/s//\1/p' Cargo.toml)

# /tmp is often in memory, where there is no disk to measure.
scratch=$(mktemp -d "${TMPDIR:-/var/tmp}/iotoll-packaging.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
umask 022
mkdir -p "$dist"

fail() {
    echo "$0: $*" >&2
    exit 1
}

# Prints the licences of the crates that are linked in.
notices() {
    local manifests name release licence directory
    manifests=$(cargo metadata --locked --format-version 1 --filter-platform "$(rustc --print host-tuple)" |
        grep -o '"manifest_path":"[^"]*"' | cut -d '"' -f 4)
    cargo tree --locked --edges normal,no-proc-macro --prefix none --no-dedupe --format '{p} {l}' | tail -n +2 | sort -u |
        while read -r name release licence; do
            directory=$(grep -m 1 -F "/$name-${release#v}/" <<<"$manifests") || fail "cannot find the source of $name"
            printf '\n==== %s %s: %s\n\n' "$name" "$release" "$licence"
            find "${directory%/*}" -maxdepth 1 -type f -iregex '.*/\(licen[cs]e\|copying\|notice\)[^/]*' -print0 |
                sort -z | xargs -0 -r cat
        done
}
