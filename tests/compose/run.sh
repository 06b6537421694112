#!/usr/bin/env bash
# Brings up docker-compose.yml and drives it with grpcurl: the main job, a restart, a replica that is cut off, a
# database that is down, and a backup. Where docs/operations.md has a command for a step, it runs that one.
#
#   run.sh           builds the whole image
#   run.sh BINARY    puts this `legwork` in the Dockerfile's runtime stage
#
# Needs Docker with Compose, grpcurl, jq, curl and cargo. With STAND_INS=1 it pulls no image: see stand-ins/build.sh.
set -euo pipefail
binary=${1:+$(realpath "$1")}
root=$(realpath "$(dirname "$0")/../..")

if ! docker info >/dev/null 2>&1; then
    echo "SKIPPED: the Compose test needs a Docker engine, and none answers"
    exit 0
fi
# shellcheck source=tests/compose/helpers.sh
source "$root/tests/compose/helpers.sh"

step "Build the image"
if [[ -n ${STAND_INS:-} ]]; then
    "$root/tests/compose/stand-ins/build.sh" debian postgres
    [[ -n $binary ]] || "$root/tests/compose/stand-ins/build.sh" rust
    settings+=(RUST_IMAGE=legwork-stand-in/rust RUNTIME_IMAGE=legwork-stand-in/debian POSTGRES_IMAGE=legwork-stand-in/postgres)
fi
if [[ -n $binary ]]; then
    mkdir image
    cp "$binary" image/legwork
    docker build --quiet --tag legwork-test-runtime --target runtime \
        ${STAND_INS:+--build-arg RUNTIME_IMAGE=legwork-stand-in/debian} - <"$root/Dockerfile"
    printf 'FROM %s\nCOPY legwork /usr/local/bin/\n' legwork-test-runtime >image/Dockerfile
    docker build --quiet --tag "$project" image
else
    compose build
fi
model=$(cd "$root" && ${CARGO:-cargo} build --example scripted_model --message-format json-render-diagnostics |
    jq -r '.executable // empty')
cp "$model" scripted_model

step "Come up with no provider key"
compose up -d
await_healthy task
key=$(documented "Print the admin key")
[[ $key =~ ^lw_[0-9a-f]{48}$ ]] || fail "the admin key is malformed"
task=$(address task 50051)
expect "published addresses" "127.0.0.1 127.0.0.1" "$(published task)"
expect "other published addresses" "" "$(published memory)$(published postgres)"
expect "the user" 10001 "$(compose exec -T task id -u)"
expect "the console" 200 "$(curl -s -o /dev/null -w '%{http_code}' "http://$(address task 8080)/sign-in")"
refusal=$(key=lw_wrong call "$task" TaskService/ListTasks '{}' 2>&1) && fail "a wrong key was taken"
[[ $refusal == *Unauthenticated* ]] || fail "$refusal"

step "Create, launch, watch and recall"
settings+=(ANTHROPIC_API_KEY=scripted-key-0123456789abcdef ANTHROPIC_BASE_URL=http://model:8000)
compose up -d
await_healthy task
task=$(address task 50051)
tides=$(launch "$task" Tides)
events=$(call "$task" RunService/WatchRun "{\"id\": \"$tides\"}")
expect "the output" "Tides is done." "$(jq -r '.ended.output // empty' <<<"$events")"

tides_are_there() {
    await_healthy task
    task=$(address task 50051)
    expect "the journal" "$events" "$(call "$task" RunService/WatchRun "{\"id\": \"$tides\"}")"
    expect "the task" SUCCEEDED "$(call "$task" TaskService/ListTasks '{"title_contains": "Tides"}' | jq -r '.tasks[].state')"
    expect "the recall" "Tides was looked into." \
        "$(call "$task" MemoryService/Recall '{"query": "tides"}' | jq -r '.hits[0].memory.content')"
}
tides_are_there
[[ $(documented "Use the CLI") == *Tides* ]] || fail "the CLI in the container lists no task"

step "Find everything after a restart"
compose down
compose up -d
tides_are_there

step "Cut a replica off mid-run"
documented "Add a replica"
await_healthy replica
replica=$(compose ps -q replica)
# A service with a free slot performs what is launched through it.
stall=$(launch "$(address replica 50051)" Stall)
is_half_way() { [[ $(patience=1 call "$task" RunService/WatchRun "{\"id\": \"$stall\"}" 2>&1) == *"Half way"* ]]; }
await "the model to stall" is_half_way
docker network disconnect "${project}_default" "$replica"
journal=$(call "$task" RunService/WatchRun "{\"id\": \"$stall\"}")
expect "the output" "Stall is done." "$(jq -r '.ended.output // empty' <<<"$journal")"
[[ $journal == *"resumed after its worker was lost"* ]] || fail "the run was not taken over: $journal"
expect "the findings stored" 1 "$(jq -s 'map(select(.toolCall.name == "store_finding")) | length' <<<"$journal")"
docker network connect "${project}_default" "$replica"
has_let_go() { [[ $(docker logs "$replica" 2>&1) == *"another worker has taken this run"* ]]; }
await "the replica to let go of the run" has_let_go
expect "the journal" "$journal" "$(call "$task" RunService/WatchRun "{\"id\": \"$stall\"}")"

step "Report a database that is down, and recover"
compose stop postgres
await "the task service to be unhealthy" has_health task unhealthy
compose up -d postgres
await_healthy memory
tides_are_there

step "Restore a backup into new volumes"
documented "Back up the stack"
compose down --volumes
compose up -d
await_healthy task
old_key=$key
key=$(documented "Print the admin key")
[[ $key != "$old_key" ]] || fail "two stacks have the same admin key"
documented "Restore the stack"
tides_are_there

logs=$(compose logs)
[[ $logs != *lw_* && $logs != *scripted-key* && $logs != *Tides* ]] || fail "a log holds a secret or a task's text"
step "Passed"
