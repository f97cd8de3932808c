#!/bin/sh
# The installed doorward, with the installed models.
export DOORWARD_MODELS="${DOORWARD_MODELS:-/opt/doorward/models}"
exec /opt/doorward/current/bin/doorward "$@"
