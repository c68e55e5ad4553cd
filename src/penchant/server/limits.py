"""The stated limits on requests. docs/server.md lists them."""

MAX_BODY_BYTES = MAX_URL_BYTES = 2**20
MAX_MODEL_BYTES = 8 * 2**30  # of an upload
MAX_EVENTS = 1_000  # in a batch
MAX_LIST = 10_000  # ids in a filter or a history, pairs to predict, labels
MAX_N = 1_000
MAX_OFFSET = 10_000
MAX_TEXT = 1_024  # characters in a label, an attribute or an event type
MAX_ATTRIBUTES = 100
MAX_HIDDEN = 1_000  # items named in one query
MAX_PLACEMENTS = 100  # in use in a week

MAX_WAITING = 50_000  # changes that are accepted and not yet durable

# One far-off time would age every other event, and would pass for new at every roll-out.
MAX_HOURS_AHEAD = 24
