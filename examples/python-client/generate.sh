#!/bin/sh
# Generates the `legwork` package beside this script, from the repository's proto/.
set -e
cd "$(dirname "$0")"
python3 -m grpc_tools.protoc -I ../../proto --python_out=. --pyi_out=. --grpc_python_out=. ../../proto/legwork/*/v1/*.proto
