"""Deciding which column holds the user, the item, the value and so on: each column's role."""

from collections.abc import Iterable, Mapping

import numpy as np

from penchant.errors import DataError, SettingsError
from penchant.tables.table import Table, plain_name

Column = str | int | bool | None
"""A name or a position; None to recognise the column, and False for no column."""


def _names(plain: str, with_ids: str = "") -> frozenset[str]:
    return frozenset(
        plain.split() + [name + end for name in with_ids.split() for end in ("", "id")]
    )


# For each role, its usual headers; then those that count only in the absence of the first.
USUAL = {
    "user": (
        _names("uid custid", "user customer visitor client member reviewer shopper"),
        _names("username useridx customername email", "session account profile person"),
    ),
    "item": (
        _names("iid sku asin isbn stockcode productcode itemcode movieid productid", "item")
        | _names("artistid trackid songid bookid articleid videoid gameid businessid"),
        _names(
            "itemidx itemname productname", "movie product artist track song book article video"
        ),
    ),
    "value": (
        _names("value rating plays playcount stars quantity qty"),
        _names("values ratings score count clicks listens overall"),
    ),
    "weight": (_names("weight"), _names("weights")),
    "time": (
        _names("time timestamp datetime date ts eventtime unixtime invoicedate orderdate"),
        _names("createdat ratedat purchasedat orderedat purchasedate eventdate eventtimestamp"),
    ),
    "event": (_names("event eventtype"), _names("type action eventname behavior behaviour")),
}
USUAL_NAMES = frozenset(name for tiers in USUAL.values() for tier in tiers for name in tier)
_WITHOUT_HEADER = ("user", "item", "value", "time")


def known_names(columns: Iterable[Column], usual: frozenset[str] = USUAL_NAMES) -> frozenset[str]:
    """The plain names that mark a row as the header: the usual ones, and those asked for."""
    named = {plain_name(each) for each in columns if isinstance(each, str) and not each.isdecimal()}
    return usual | (named - {""})


def find_column(table: Table, column: object, option: str) -> int:
    """The position of a column given by name, in any case, or by position."""
    if isinstance(column, str):
        for tidy in (str, lambda name: name.strip().casefold(), plain_name):
            found = [at for at, name in enumerate(table.columns) if tidy(name) == tidy(column)]
            if len(found) > 1:
                raise DataError(
                    f"{table.name} has several columns called {column!r}. For {option}, give the "
                    f"position of one: {' or '.join(map(str, found))}."
                )
            if found and (tidy is str or tidy(column)):
                return found[0]
        position = int(column) if column.isdecimal() and len(column) < 10 else -1
    elif isinstance(column, int | np.integer) and not isinstance(column, bool):
        position = int(column)
    else:
        raise SettingsError(f"{option} must be a column's name or position; got {column!r:.80}.")
    if not 0 <= position < len(table.columns):
        raise DataError(f"{table.name} has no column {column!r} for {option}. {table.listing()}")
    return position


def choose_roles(table: Table, given: Mapping[str, Column]) -> dict[str, int]:
    """The position of each role that the table fills. `given` has an entry for every role."""
    roles = found_roles(table, given)
    needed = [role for role in ("user", "item", "event") if given.get(role, False) is None]
    if missing := [role for role in needed if role not in roles]:
        raise DataError(
            f"{table.name}: cannot tell which column holds the {' and which the '.join(missing)}. "
            f"If each row is one event, say so with {' and '.join(map(_option, missing))}. "
            f"A grid or a list for each user must be reshaped first. {table.listing()}"
        )
    return roles


def found_roles(table: Table, given: Mapping[str, Column]) -> dict[str, int]:
    """As `choose_roles`, but a role that is needed may be left unfilled."""
    roles: dict[str, int] = {}
    for role, column in given.items():
        if column is not None and column is not False:
            position = find_column(table, column, _option(role))
            for earlier in roles:
                if roles[earlier] == position and {earlier, role} != {"value", "weight"}:
                    raise DataError(
                        f"{table.name}, {table.describe(position)} is named as both the {earlier} "
                        f"and the {role}. Give each its own column."
                    )
            roles[role] = position
    unnamed = [role for role, column in given.items() if column is None]
    if table.headed:
        _recognise(table, roles, unnamed)
    else:
        _take_in_order(table, roles, unnamed)
    return {role: roles[role] for role in USUAL if role in roles}


def _option(role: str) -> str:
    return f"{role}= (--{role})"


def _recognise(table: Table, roles: dict[str, int], unnamed: list[str]) -> None:
    names = [plain_name(name) for name in table.columns]
    for role in unnamed:
        for usual in USUAL[role]:
            free = [
                at for at, name in enumerate(names) if name in usual and at not in roles.values()
            ]
            if len(free) > 1:
                off = (
                    f", or none with {role}=False (--no-{role})"
                    if role in ("value", "time")
                    else ""
                )
                raise DataError(
                    f"{table.name} has several columns that could be the {role}: "
                    f"{', '.join(repr(table.columns[at]) for at in free)}. "
                    f"Choose one with {_option(role)}{off}."
                )
            if free:
                roles[role] = free[0]
                break
    # A column called weight is the value, unless another column is, or would be were it not off.
    if "weight" in unnamed and "weight" in roles and not roles.keys() & {"value", "event"}:
        if "value" in unnamed:
            roles["value"] = roles.pop("weight")
        elif not any(name in usual for usual in USUAL["value"] for name in names):
            del roles["weight"]


def _take_in_order(table: Table, roles: dict[str, int], unnamed: list[str]) -> None:
    for position, role in enumerate(_WITHOUT_HEADER[: len(table.columns)]):
        # Once columns are known to be in another order, the later ones could be anything.
        in_order = (
            roles.get("value", 2) == 2 and max(roles.get("user", 0), roles.get("item", 0)) < 2
        )
        if role in unnamed and position not in roles.values() and (in_order or position < 2):
            roles[role] = position
