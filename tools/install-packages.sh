#!/bin/sh
# Installs the system packages that are missing, with apt or Homebrew.
# Usage: install-packages.sh [--check] GROUP...
#   GROUP is build, test, proxy, deb, arm, fuzz or lint. With --check, missing packages are listed but not installed.
set -eu

# group, how to tell that it is there, Debian and Ubuntu name, Homebrew name (-: part of macOS)
packages() {
    cat <<'TABLE'
build command:cc build-essential -
build command:make make -
build command:cmake cmake cmake
build command:pkg-config pkg-config pkgconf
build library:json-c libjson-c-dev json-c
build library:libpcre2-8 libpcre2-dev pcre2
build library:libutf8proc libutf8proc-dev utf8proc
build library:libcurl libcurl4-openssl-dev curl
build library:libcrypto libssl-dev openssl@3
build library:libedit libedit-dev libedit
build library:libmicrohttpd libmicrohttpd-dev libmicrohttpd
build certificates: ca-certificates -
test library:cmocka libcmocka-dev cmocka
test header:simde/x86/avx512.h libsimde-dev simde
test python:ensurepip python3-venv python
test browser: chromium -
proxy file:/usr/sbin/haproxy haproxy -
deb command:dpkg-shlibdeps dpkg-dev -
deb command:file file -
arm command:aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu -
arm file:/usr/aarch64-linux-gnu/lib/libc.a libc6-dev-arm64-cross -
arm command:qemu-aarch64 qemu-user -
fuzz command:clang clang -
fuzz libfuzzer: libclang-rt-dev -
lint command:clang-format clang-format clang-format
lint command:clang-tidy clang-tidy llvm
TABLE
}

has() {
    command -v "$1" >/dev/null 2>&1
}

is_present() {
    name=${1#*:}
    case $1 in
    command:*) has "$name" ;;
    file:*) [ -e "$name" ] ;;
    library:*) has pkg-config && pkg-config --exists "$name" ;;
    python:*) has python3 && python3 -c "import $name" 2>/dev/null ;;
    browser:) has chromium || has chromium-browser || has google-chrome ;;
    libfuzzer:) has clang && ls "$(clang --print-runtime-dir)"/*fuzzer* >/dev/null 2>&1 ;;
    certificates:) ! has apt-get || [ -s /etc/ssl/certs/ca-certificates.crt ] ;;
    header:*)
        for prefix in /usr /usr/local "${HOMEBREW_PREFIX:-/opt/homebrew}"; do
            [ -e "$prefix/include/$name" ] && return 0
        done
        return 1
        ;;
    esac
}

# Prints the missing packages of the given groups, each after a space.
missing_packages() {
    packages | while read -r group probe debian homebrew; do
        case " $* " in *" $group "*) ;; *) continue ;; esac
        if [ "$manager" = brew ]; then package=$homebrew; else package=$debian; fi
        [ "$package" = - ] || is_present "$probe" || printf ' %s' "$package"
    done
}

give_up() {
    echo "Missing system packages:$missing" >&2
    echo "$1" >&2
    exit 1
}

check_only=false
if [ "${1:-}" = --check ]; then
    check_only=true
    shift
fi

manager=none
if has apt-get; then manager=apt; elif has brew; then manager=brew; fi
missing=$(missing_packages "$@")
[ -n "$missing" ] || exit 0

if [ $manager = none ]; then
    give_up "These are Debian's names. Install their like with this system's package manager."
elif $check_only; then
    give_up "To install them: $0 $*"
fi

echo "Installing missing system packages with $manager:$missing"
# shellcheck disable=SC2086 # $missing is a list of words
if [ $manager = brew ]; then
    brew install $missing
else
    sudo=
    if [ "$(id -u)" != 0 ]; then
        has sudo || give_up "As root, run: apt-get install$missing"
        sudo=sudo
    fi
    $sudo apt-get update -qq || echo "The package lists could not all be updated; going on." >&2
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends $missing
fi
