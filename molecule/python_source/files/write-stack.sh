#!/bin/sh
# write-stack.sh STACK CACHE: copies tf2.20 with another Python source, and empties the cache.
# Tests reach only the package registries. Needs Debian 12, whose Python is 3.11.
set -eu
stack=$1
rm -rf "$stack" "$2"
cp -r "$(dirname "$0")/../../../stacks/tf2.20" "$stack"
mkdir -p "$stack/apt/lists/partial"
cd "$stack/apt"

# shellcheck disable=SC2016
apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Origin: Debian' 'Codename: bookworm' |
    sort -u >sources.list
for action in update 'source --download-only python3.11'; do
    # shellcheck disable=SC2086
    apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=/nonexistent \
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" $action
done

source=$(ls "$PWD"/python3.11_*.orig.tar.?z)
version=${source##*_}
sed -i -e "s|^    version: .*|    version: ${version%.orig*}|" -e "s|^    url: .*|    url: file://$source|" \
    -e "s|^    sha256: .*|    sha256: $(sha256sum <"$source" | cut -d' ' -f1)|" "$stack/stack.yml"
