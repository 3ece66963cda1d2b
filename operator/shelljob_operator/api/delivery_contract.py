"""What the operator and the pod that sends an alert's messages agree on: its command, variables and outputs.

Each delivery's pod loads this file, so it stays apart from the models and does not import pydantic.
"""

COMMAND = "shelljob-deliver"

# The environment variables that the operator sets.
EVENTS_VARIABLE = "SHELLJOB_EVENTS"  # the path of the JSON file that lists the alert events
URLS_VARIABLE = "SHELLJOB_URLS"  # the Apprise URLs; unset if their Secret or its key is missing
SOURCE_VARIABLE = "SHELLJOB_URLS_SOURCE"  # that Secret and key in words, for error messages

# The job outputs that the pod writes.
REACHED_OUTPUT = "shelljob.reached"  # the hashes of the URLs that have the message, with blanks between them
ERROR_OUTPUT = "shelljob.fault"  # why the other URLs do not have it

MOST_EVENTS = 20  # how many alert events one message describes; any more are only counted
