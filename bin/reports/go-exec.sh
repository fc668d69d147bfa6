# Go starts each program that it has built through this, as: sh go-exec.sh NODE PROGRAM ARGUMENTS...
node=$1
shift
# Without -exec, Go would look for such a helper to run another system's program.
if [ -n "$GOOS$GOARCH" ] && helper=$(command -v "go_$(go env GOOS)_$(go env GOARCH)_exec"); then set -- "$helper" "$@"; fi
case " $* " in
  *" -test.bench="* | *" -test.fuzz="* | *" -test.list="*) ;;
  *" -test.paniconexit0 "* | *" -test.timeout="*)
    # The project's options may be meant for another version of Node.
    export ORCHESTRATE_HELD_OPTIONS="$NODE_OPTIONS"
    unset NODE_OPTIONS
    exec "$node" "${0%/*}/go-test.cjs" "$@"
    ;;
esac
exec "$@"
