# shellcheck shell=bash
# Reads another Debian release through apt, without touching the system's set-up.

# mirror LABEL: where apt gets the archive of that name from.
mirror() {
    # shellcheck disable=SC2016 # apt-get expands it.
    apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

main_mirror() { echo "${MIRROR:-$(mirror Debian)}"; }
security_mirror() { echo "${SECURITY_MIRROR:-$(mirror Debian-Security)}"; }

# open_suite DIRECTORY deb|deb-src SUITE: fetch its signed indexes, for suite_apt.
open_suite() {
    local type=$2 suite=$3 main security
    local keyring=${KEYRING:-/usr/share/keyrings/debian-archive-keyring.gpg}
    suite_dir=$(realpath -m "$1") main=$(main_mirror) security=$(security_mirror)

    [[ -n $main && -n $security ]] || die "apt lists no mirror of Debian and of its security updates" \
        "Run apt-get update, or ./configure --mirror=URL --security-mirror=URL."
    mkdir -p "$suite_dir"/{lists/partial,cache,empty}
    printf '%s [arch=amd64 signed-by=%s] %s %s main\n' \
        "$type" "$keyring" "$main" "$suite" \
        "$type" "$keyring" "$security" "$suite-security" >"$suite_dir/sources.list"
    suite_apt -qq --error-on=any update >&2 ||
        die "cannot get signed indexes of Debian $suite" \
            "If a key is missing, upgrade the package debian-archive-keyring."
}

suite_apt() {
    apt-get -o Dir::Etc::SourceList="$suite_dir/sources.list" \
        -o Dir::Etc::SourceParts="$suite_dir/empty" -o Dir::Etc::PreferencesParts="$suite_dir/empty" \
        -o Dir::State::Lists="$suite_dir/lists" -o Dir::State::status=/dev/null \
        -o Dir::Cache="$suite_dir/cache" -o Acquire::Languages=none \
        -o Acquire::AllowInsecureRepositories=false -o APT::Sandbox::User="$(id -un)" "$@"
}
