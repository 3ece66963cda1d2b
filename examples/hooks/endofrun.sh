echo "$1 ended: $SHELLJOB_RESULT, exit code $2"
cat "$SHELLJOB_OUTPUT"
