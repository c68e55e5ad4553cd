"""A durable online model: the store, the writer and the background work, without HTTP."""

import threading
from typing import Self

from penchant.online.hosted import HostedModel
from penchant.server.recovery import recover
from penchant.server.refits import Refits
from penchant.server.settings import Settings
from penchant.server.snapshots import Snapshots
from penchant.server.store.base import Store
from penchant.server.store.folder import Folder
from penchant.server.writer import Writer


class Service:
    def __init__(self, settings: Settings) -> None:
        settings.model_file.stat()  # a mistyped path should not leave a new folder behind
        self.store: Store = Folder(settings.state)
        try:
            model, mark, saved = recover(self.store, settings)
        except BaseException:
            self.store.close()
            raise
        self.writer = Writer(self.store, model, mark)
        self.snapshots = Snapshots(self.writer, settings, saved)
        self.refits = Refits(self.writer, self.snapshots, settings.refit_every)
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=job.run, args=[self._stopping], name=name, daemon=True)
            for name, job in (("snapshots", self.snapshots), ("refits", self.refits))
        ]

    @property
    def model(self) -> HostedModel:
        """For reading. Changes go through `writer`."""
        return self.writer.model

    def __enter__(self) -> Self:
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        if not self.writer.broken:
            self.snapshots.save()
        self.writer.close()
        self.store.close()
