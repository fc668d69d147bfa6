#!/bin/sh
# Stands on PATH under a program's name, for a project whose scripts set a variable that leads to a hook, as in
# `NODE_OPTIONS=--x jest`. It adds the hook again, and starts the real program.
case "$NODE_OPTIONS" in *"$ORCHESTRATE_ADDED_NODE_OPTIONS"*) ;; *) export NODE_OPTIONS="${NODE_OPTIONS:+$NODE_OPTIONS }$ORCHESTRATE_ADDED_NODE_OPTIONS" ;; esac
case "$GOFLAGS" in *"$ORCHESTRATE_ADDED_GOFLAGS"* | *-exec=*) ;; *) export GOFLAGS="${GOFLAGS:+$GOFLAGS }$ORCHESTRATE_ADDED_GOFLAGS" ;; esac
case "$PYTHONPATH" in *"$ORCHESTRATE_ADDED_PYTHONPATH"*) ;; *) export PYTHONPATH="$ORCHESTRATE_ADDED_PYTHONPATH${PYTHONPATH:+:$PYTHONPATH}" ;; esac

# Only what comes after this folder is searched. A version manager's shim that searches PATH in turn would come back
# here, so the second time this folder leaves PATH.
here=${0%/*}
all=":$PATH:"
after=${all#*":$here:"}
real=$(PATH=${after%:} command -v "${0##*/}") || { echo "${0##*/}: not found" >&2; exit 127; }
if [ "$ORCHESTRATE_ADDED_STAND_IN" = "$$" ]; then
  all=${all%%":$here:"*}:$after
  all=${all#:}
  PATH=${all%:}
fi
export ORCHESTRATE_ADDED_STAND_IN=$$
exec "$real" "$@"
