#!/bin/sh
# Installs kube-apiserver, kubectl and promtool, which the tests of deploy/ run, into
# $PRESSTIME_DEPLOY_TOOLS/bin. It skips what is there already, and starts no service.
set -eu

cd "$(dirname "$0")/.."
tools=${PRESSTIME_DEPLOY_TOOLS:-.tools/deploy}
case $tools in /*) ;; *) tools=$PWD/$tools ;; esac

need() {
  command -v "$1" >/dev/null || { echo "$0: $2" >&2; exit 1; }
}

if [ ! -x "$tools/bin/kube-apiserver" ] || [ ! -x "$tools/bin/kubectl" ]; then
  need micromamba "install micromamba, or put kube-apiserver and kubectl into $tools/bin"
  verb=create
  [ ! -d "$tools/conda-meta" ] || verb=install
  micromamba "$verb" --yes --quiet --prefix "$tools" --channel conda-forge 'kubernetes-server=1.34' 'kubernetes-client=1.34'
fi

# conda-forge's prometheus has no promtool. Debian's is unpacked, as installing it would start a server.
if [ ! -x "$tools/bin/promtool" ]; then
  if installed=$(command -v promtool); then
    ln -sf "$installed" "$tools/bin/promtool"
  else
    need apt-get "put promtool on PATH or into $tools/bin"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    package=prometheus
    apt-cache show "$package" >/dev/null 2>&1 || apt-get update -qq
    # Debian 13 gave it a package of its own.
    if apt-cache show promtool 2>/dev/null | grep -q '^Package:'; then package=promtool; fi
    (cd "$scratch" && apt-get download -qq "$package" && dpkg-deb --extract ./*.deb .)
    mv "$scratch/usr/bin/promtool" "$tools/bin/promtool"
  fi
fi

echo "kube-apiserver, kubectl and promtool are in $tools/bin"
