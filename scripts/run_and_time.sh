#!/usr/bin/env bash
# Usage: scripts/run_and_time.sh [FLAGS OF rgat train...]
# One run between the lines that MLPerf's launch scripts print. It empties the page cache, and node 0 draws the
# seed. A SEED that is set is taken instead, and makes the run open. The time that counts is the log's.
set -euo pipefail

rgat=$(dirname "$0")/../bin/rgat
[ -x "$rgat" ] || rgat=rgat
command -v "$rgat" >/dev/null || {
  echo "There is no bin/rgat, and no rgat on the PATH; scripts/build makes one." >&2
  exit 1
}

seed=(--draw_seed)
[ -z "${SEED:-}" ] || seed=(--random_seed "$SEED")
said=$(mktemp)
trap 'rm -f "$said"' EXIT

started=$(date '+%Y-%m-%d %r')
echo "STARTING TIMING RUN AT $started"
SECONDS=0
# In the background, so that a signal to this script can be passed on and the run ends with a checkpoint.
"$rgat" train --clear_caches 1 "$@" "${seed[@]}" 2> >(trap '' HUP INT TERM && exec tee "$said" >&2) &
run=$!
trap 'kill -TERM "$run"; wait "$run"' INT TERM
# A run that misses its target has a time too.
status=0
wait "$run" || status=$?
[[ $status = [03] ]] || exit "$status"
: "${SEED:=$(sed -n 's/^Drawn seed: //p' "$said")}"
echo "ENDING TIMING RUN AT $(date '+%Y-%m-%d %r')"
echo "RESULT,rgat,$SEED,$SECONDS,${USER:-},$started"
exit "$status"
