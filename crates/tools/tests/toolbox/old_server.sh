# An MCP server of the older kind over stdio, in shell built-ins. It hangs up on a method that it does not know.
reply() { printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$1"; }
say() { reply '{"content":[{"type":"text","text":"'"$1"'"}]}'; }

while read -r line; do
    id=${line#*\"id\":}
    id=${id%%,*}
    case $line in
    *'"notifications/'*) ;;
    *'"initialize"'*) reply '{"protocolVersion":"2024-11-05","capabilities":{"tools":{}},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"tools/list"'*) reply '{"tools":[{"name":"run","inputSchema":{"type":"object"}}]}' ;;
    *'"variables"'*) say "$GREETING $TOKEN ${CARGO_PKG_NAME-unset} ${HOME-unset}" ;;
    *'"pid"'*) say $$ ;;
    *'"crash"'*) echo crashed >>"$1"; exit 1 ;;
    *) exit 1 ;;
    esac
done
