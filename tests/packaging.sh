#!/usr/bin/env bash
# Installs the committed sources in the two ways that users get them, from git and from `cargo package`'s output, and
# has each binary do the main job with those sources gone.
#
# Builds in the dev profile, starting from a copy of the dependencies that the checkout has compiled.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
cargo=${CARGO:-cargo}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

compiled=${CARGO_TARGET_DIR:-$root/target}/debug
mkdir -p target/debug
if [[ -d $compiled ]]; then
    tar -C "$compiled" -cf - --format=posix --exclude='*legwork*' .fingerprint build | tar -C target/debug -xf -
    mkdir target/debug/deps
    find "$compiled/deps" -name 'lib*' ! -name '*legwork*' -exec cp -p -t target/debug/deps {} +
fi

# Cargo names its own copies after the clone's folder.
clone=legwork-packaging-$$
git clone --quiet "$root" "$clone"
$cargo install --locked --debug --git "file://$work/$clone" --target-dir target --root from-git

(cd "$clone" && $cargo package --workspace --locked --no-verify --target-dir ../target)
mkdir unpacked
echo '[patch.crates-io]' >patch.toml
for archive in target/package/*.crate; do
    name=$(basename "${archive%-*}")
    mkdir "unpacked/$name"
    tar -xzf "$archive" -C "unpacked/$name" --strip-components 1
    [[ $name == legwork ]] || echo "$name.path = '$work/unpacked/$name'" >>patch.toml
done
rm -rf "$clone" "${CARGO_HOME:-$HOME/.cargo}"/git/{db,checkouts}/"$clone"-*
$cargo build --manifest-path unpacked/legwork/Cargo.toml --config patch.toml --target-dir target
install -D target/debug/legwork from-package/bin/legwork
rm -rf unpacked target

for way in from-git from-package; do
    mkdir "$way/notes"
    echo 'Spring tides flood the east quay twice a month.' >"$way/notes/tides.md"
    printf -- '---\ntitle: When does the east quay flood?\nreview: true\n---\nAnswer from the notes.\n' >"$way/task.md"
    answer=$(cd "$way" && env -i HOME="$PWD" bin/legwork run task.md --notes notes --model offline --embedder none)
    [[ $answer == *"twice a month"* ]] || { echo "FAILED: the binary $way answered: $answer" >&2 && exit 1; }
    echo "the binary $way does the main job"
done
