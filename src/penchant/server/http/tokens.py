"""The secrets that callers show, and what each one allows."""

import hmac
from collections.abc import Mapping

from penchant.errors import SettingsError

MIN_TOKEN_LENGTH = 16
MAKE_ONE = 'Make one with: python -c "import secrets; print(secrets.token_urlsafe())"'

FULL, READ, EVENTS = "PENCHANT_TOKEN", "PENCHANT_READ_TOKEN", "PENCHANT_EVENTS_TOKEN"

# Listing what is allowed keeps a new route closed to storefronts until it is named here.
_LISTS = frozenset(
    [("POST", "/v1/predict")]
    + [
        (method, f"/v1/{route}")
        for method in ("GET", "HEAD", "POST")
        for route in ("recommend", "similar", "trending")
    ]
)
_SCOPES = {
    READ: (_LISTS, "lists of items and scores"),
    EVENTS: (_LISTS | {("POST", "/v1/events")}, "lists of items, scores and sending events"),
}


class Tokens:
    """The tokens that are set, by the names of their environment variables."""

    def __init__(self, environment: Mapping[str, str]) -> None:
        given = {name: environment[name] for name in (FULL, READ, EVENTS) if name in environment}
        for name, token in given.items():
            if len(token) < MIN_TOKEN_LENGTH or not all("!" <= c <= "~" for c in token):
                raise SettingsError(
                    f"{name} must be {MIN_TOKEN_LENGTH} or more ASCII characters, with no spaces. "
                    + MAKE_ONE
                )
        if given and FULL not in given:
            raise SettingsError(
                f"{next(iter(given))} is set, so {FULL} must be too: it guards the other routes. "
                + MAKE_ONE
            )
        if len(set(given.values())) < len(given):
            raise SettingsError(f"Two of {', '.join(given)} are the same. Each needs its own.")
        self._secrets = {name: token.encode() for name, token in given.items()}

    def __bool__(self) -> bool:
        return bool(self._secrets)

    def name_of(self, shown: bytes) -> str | None:
        """Which token this is, if any."""
        for name, secret in self._secrets.items():
            if hmac.compare_digest(shown, secret):
                return name
        return None


def out_of_scope(name: str, method: str, path: str) -> str | None:
    """Why the token of this name may not make a request, or None if it may."""
    if name == FULL:
        return None
    routes, allowed = _SCOPES[name]
    if (method, path) in routes:
        return None
    return f"This token is {name}, which allows only {allowed}. This request needs {FULL}."
