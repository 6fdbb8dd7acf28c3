#!/usr/bin/env bash
# Shows that the fault harness notices: builds a copy of the source without the dedupe and the fencing, and expects
# the harness to name each.
set -euo pipefail
cd "$(dirname "$0")/../../.."
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git ls-files -z | xargs -0 cp --parents --target-directory "$copy"

spoil() {
    sed -i "$2" "$copy/$1"
    ! cmp -s "$1" "$copy/$1" || { echo "$1 no longer has the line to spoil." && exit 1; }
}
# A decision has no identity, so a redelivery is decided again.
spoil src/engine/candidate.rs 's/dedupe_key: keys.identity.as_ref()/&.filter(|_| false)/'
# A claim does not raise the fence, so a lease fits every later claim of its run too.
spoil src/store/ledger/queue.rs 's/open_runs::fence + 1/open_runs::fence + 0/'

# Installing builds in a directory of its own or in CARGO_TARGET_DIR, and leaves the binary in the copy.
cargo install --quiet --locked --debug --path "$copy" --root "$copy"
report=$(SLUICEGATE_TEST_SERVER=$copy/bin/sluicegate cargo test --test integration -- --include-ignored faults:: --skip defaults:: 2>&1) || true

for finding in "a delivery decided more than once" "a finished step repeated"; do
    grep -o "^$finding: [0-9]*" <<<"$report" || {
        printf '%s\n\nThe harness did not find "%s".\n' "$report" "$finding"
        exit 1
    }
done
