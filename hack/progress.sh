#!/bin/sh
# Runs a command that may be silent for minutes, and says now and then that it is still working.
(
	seconds=0
	while sleep 1 >/dev/null 2>&1 && kill -0 $$ 2>/dev/null; do
		seconds=$((seconds + 1))
		[ $((seconds % 30)) -ne 0 ] || echo "  still working, ${seconds}s" >&2
	done
) &
ticker=$!
"$@"
status=$?
kill "$ticker" 2>/dev/null
exit "$status"
