# Runs in the sandbox: starts the services in the folders beside it, one after another, and then the command in "$@".
# It prints only if a service does not start. Each folder has the scripts `start` and `ready`, and may have these:
# `taken`, which passes if somebody else's server answers, and `stop`.

here=${0%/*}
shell=${BASH:-/bin/sh}
read -r seconds <"$here/seconds"
deadline=$(($(date +%s) + seconds))

leave() {
    for script in "$here"/*/stop; do
        [ ! -e "$script" ] || "$shell" "$script" >/dev/null 2>&1
    done
    exit "$1"
}

fail() {
    said=$(grep -aE -m 1 'FATAL|\[ERROR\]' "$service/log" || grep -a . "$service/log" | tail -n 1)
    printf 'The service %s did not start: %s.%.300s\n' "${service##*@}" "$1" "${said:+ It said: $said}"
    tail -n 30 "$service/log"
    [ ! -s "$service/ready.log" ] || { echo 'The output of `ready`:' && tail -n 5 "$service/ready.log"; }
    leave 125
}

for service in "$here"/*@*; do
    : >"$service/log"
    # As orphans, they are no children of the command's.
    ( (
        if [ -e "$service/taken" ] && "$shell" "$service/taken"; then
            : >"$service/answered"
            exit
        fi
        ("$shell" "$service/start" >>"$service/log" 2>&1 || echo $? >"$service/status") &
        until "$shell" "$service/ready" >"$service/try.log" 2>&1; do
            mv "$service/try.log" "$service/ready.log"
            sleep 0.1
        done
        : >"$service/up"
    ) &) >/dev/null 2>&1
    until [ -e "$service/up" ]; do
        [ ! -s "$service/status" ] || fail "it ended with status $(cat "$service/status")"
        [ ! -e "$service/answered" ] || fail '`ready` passes without it, so another server on this machine may answer. Stop that one, or give this service its `port`'
        [ "${EPOCHSECONDS:-$(date +%s)}" -le "$deadline" ] || fail "it was not ready after $seconds s"
        sleep 0.02
    done
done

"$@"
leave $?
