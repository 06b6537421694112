# shellcheck shell=bash disable=SC2154
# For run.sh: a stack of its own that is removed at the end, and the ways to talk to it.

project=legwork-test-$$
work=$(mktemp -d)
cd "$work" || exit
touch empty.env

# With these and Docker's own variables as its whole environment, no key in the shell or in .env reaches the stack.
settings=(
    "LEGWORK_IMAGE=$project" "SCRIPTED_MODEL=$work/scripted_model"
    LEGWORK_PORT=0 LEGWORK_CONSOLE_PORT=0 LEGWORK_EMBEDDER=none LEGWORK_LEASE=5s
)
for name in PATH HOME "${!DOCKER_@}"; do settings+=("$name=${!name}"); done

if [[ -z ${COMPOSE:-} ]]; then
    COMPOSE=$(docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose)
fi

compose() {
    # shellcheck disable=SC2086
    env -i "${settings[@]}" ${LEGWORK_REPLICAS:+"LEGWORK_REPLICAS=$LEGWORK_REPLICAS"} $COMPOSE \
        --project-name "$project" --env-file "$work/empty.env" \
        --file "$root/docker-compose.yml" --file "$root/tests/compose/scripted.yml" "$@"
}

clean_up() {
    local status=$?
    ((status == 0)) || compose logs --tail 40 || true
    compose down --volumes --timeout 1 >/dev/null 2>&1 || true
    # The parents stay, as the next build's cache.
    docker image rm --no-prune "$project" >/dev/null 2>&1 || true
    rm -rf "$work"
    exit "$status"
}
trap clean_up EXIT

step() { printf '\n== %s (%d s)\n' "$1" "$SECONDS"; }

fail() {
    echo "FAILED: $1" >&2
    exit 1
}

expect() { [[ $3 == "$2" ]] || fail "$1: expected '$2', found '$3'"; }

await() {
    local deadline=$((SECONDS + 180))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "gave up waiting for $1"
        sleep 1
    done
}

# Runs the block of docs/operations.md that opens with this comment.
documented() {
    local commands
    commands=$(sed -n "/^# $1\$/,/^\`\`\`/p" "$root/docs/operations.md" | grep -v '^```') || fail "no block named $1"
    (eval "${commands//docker compose/compose}")
}

inspect() { docker inspect "$(compose ps -q "$1")" | jq -r ".[0] | $2"; }
has_health() { [[ $(inspect "$1" .State.Health.Status) == "$2" ]]; }
await_healthy() { await "$1 to be healthy" has_health "$1" healthy; }
published() { inspect "$1" '[.NetworkSettings.Ports[]? | .[]? | .HostIp] | join(" ")'; }
address() { inspect "$1" ".NetworkSettings.Ports[\"$2/tcp\"][0] | .HostIp + \":\" + .HostPort"; }

# call ADDRESS SERVICE/METHOD JSON
call() {
    local package=legwork.task.v1
    [[ $2 != MemoryService/* ]] || package=legwork.memory.v1
    grpcurl -plaintext -max-time "${patience:-120}" -H "authorization: Bearer $key" -d "$3" "$1" "$package.$2"
}

# launch ADDRESS TITLE prints the run's id.
launch() {
    local id
    id=$(call "$1" TaskService/CreateTask "{\"task\": {\"title\": \"$2\", \"agent_id\": \"research\"}}" | jq -er .id) &&
        call "$1" TaskService/LaunchTask "{\"id\": \"$id\"}" | jq -er .id
}
