#!/usr/bin/env bash
# Sets up an empty data folder from POSTGRES_USER, POSTGRES_DB and POSTGRES_PASSWORD_FILE, then runs the server.
set -euo pipefail
as_postgres=(setpriv --reuid=postgres --regid=postgres --init-groups)
install -d -o postgres -g postgres -m 700 "$PGDATA"

if [[ ! -s $PGDATA/PG_VERSION ]]; then
    user=${POSTGRES_USER:-postgres}
    install -o postgres -m 600 "$POSTGRES_PASSWORD_FILE" /tmp/password
    "${as_postgres[@]}" initdb --username="$user" --pwfile=/tmp/password
    rm /tmp/password
    echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
    echo "listen_addresses = '*'" >>"$PGDATA/postgresql.conf"
    # As in the official image, this first server answers on its socket alone.
    "${as_postgres[@]}" pg_ctl --wait --options="-c listen_addresses=''" start
    createdb --username="$user" "${POSTGRES_DB:-$user}"
    "${as_postgres[@]}" pg_ctl --wait stop
fi
exec "${as_postgres[@]}" "$@"
