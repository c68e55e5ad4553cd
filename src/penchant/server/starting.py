"""Opening the store that the settings name, and getting a replica that is level with its log."""

import logging
from dataclasses import replace

from penchant.errors import SettingsError
from penchant.server.clock import now
from penchant.server.errors import StateError
from penchant.server.replica import Live, Replica
from penchant.server.roll_out import RollOut, digest_of
from penchant.server.settings import Settings
from penchant.server.store.base import Store
from penchant.server.store.folder import SNAPSHOT_FILE, Folder
from penchant.server.store.marks import Mark

logger = logging.getLogger(__name__)


def open_store(settings: Settings) -> Store:
    if settings.model_file:
        settings.model_file.stat()  # a mistyped path should not leave a new folder behind
    if settings.database_url is None:
        return Folder(settings.state)
    from penchant.server.store.postgres import Postgres

    return Postgres(settings.database_url, settings.state)


def recover(store: Store, settings: Settings) -> tuple[Replica, Mark]:
    """The replica, and the mark of the snapshot that it started from."""
    try:
        found = store.load()
    except StateError:
        if store.is_shared or not (settings.roll_out and settings.force):
            raise
        logger.warning("The snapshot is unusable, so only the log is carried over.")
        found = None
    if found is None:
        _save_first_snapshot(store, settings)
        found = store.load()  # another replica's, if that came first
        assert found is not None
    replica, saved = Replica(store, *found), found[1]
    del found
    replica.catch_up()
    if replica.mark.position:
        replayed = replica.mark.position - saved.position
        logger.info(f"Loaded the snapshot, and replayed {replayed:,} changes.")
    return replica, saved


def digest_of_model(settings: Settings) -> str | None:
    """Of MODEL. None where that is left out or is the folder's own snapshot, to go on as before."""
    file, snapshot = settings.model_file, settings.state / SNAPSHOT_FILE
    if file is None or (snapshot.exists() and file.samefile(snapshot)):
        return None
    return digest_of(file)


def learn_fit(replica: Replica, settings: Settings, digest: str | None) -> None:
    """Format 1 kept no facts about the model file, and MODEL may still be that file."""
    fit = replica.mark.fit
    if fit.users is None and fit.digest == digest and not replica.store.is_shared:
        assert settings.model_file
        fit = RollOut(settings.model_file, fit.digest, None).fit
        replica.live, replica.mark = Live(replica.live.model, fit), replace(replica.mark, fit=fit)


def _save_first_snapshot(store: Store, settings: Settings) -> None:
    if settings.model_file is None:
        raise SettingsError("The database has no model yet. Give the first replica a MODEL.")
    new = RollOut(settings.model_file, digest_of(settings.model_file), settings.new_event_weight)
    position = 0 if store.is_shared else store.position
    new.replay(store, position, None)
    mark = Mark(new.fit.digest, position, new.events, position, now(), new.fit)
    store.save(new.model.snapshot(), mark)
    if position:
        logger.info(f"Rolled out {settings.model_file}. {new.summary}")
    for note in new.notes:
        logger.warning(note)
