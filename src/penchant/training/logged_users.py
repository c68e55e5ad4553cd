"""Rows for the users whom only a separate implicit log mentions."""

from dataclasses import replace

import numpy as np

from penchant.data.ids import index_ids
from penchant.data.log import EventLog
from penchant.errors import DataError


def with_logged_users(log: EventLog) -> EventLog:
    """SVD++ can serve these users from what they touched, although they have rated nothing."""
    if log.browsing is None:
        return log
    logged = log.browsing.users.values
    unrated = logged[log.users.rows(logged) < 0]
    if not len(unrated):
        return log
    if len(unrated) == len(logged) and (log.items.rows(log.browsing.items.values) < 0).all():
        raise DataError(
            "The history log shares no user and no item with the ratings, so nothing can be "
            "learned from it. Check that its user and item columns are not swapped, and that it "
            "spells ids as the ratings do."
        )
    users, rows = index_ids(np.concatenate([log.users.values, unrated]))
    return replace(log, users=users, user_rows=rows[log.user_rows])
