"""A lock that many readers share, and that starves neither them nor the writer."""

import _signal  # type: ignore[import-not-found]  # `signal` adds 4 µs to each call, for its enums
import threading


class SharedLock:
    """Readers and the writer take turns: `with lock.reading:` and `with lock.writing:`.

    A waiting writer holds back new readers, and those all go before the next write. Reading is
    re-entrant. Writers must hold `turn` first. Ctrl-C waits for a write to end.
    """

    def __init__(self) -> None:
        self.depths: dict[int, int] = {}  # of the threads that are reading
        self.reading = _Reading(self)
        self.drop_other_threads()

    def drop_other_threads(self) -> None:
        """Start afresh but for this thread's reads, as a forked child must."""
        me = threading.get_ident()
        self.turn = threading.RLock()  # a writer keeps it through a whole batch or refit
        self.mutex = threading.Lock()
        self.changed = threading.Condition(self.mutex)
        self.depths = {me: self.depths[me]} if me in self.depths else {}
        self.queued: set[int] = set()
        self.claimed: int | None = None  # by this thread, which writes or waits to
        self.writing = _Writing(self)


class _Reading:
    def __init__(self, lock: SharedLock) -> None:
        self._lock = lock

    def __enter__(self) -> None:
        lock, me = self._lock, threading.get_ident()
        with lock.mutex:
            if me in lock.depths or not lock.claimed:
                lock.depths[me] = lock.depths.get(me, 0) + 1
                return
            try:
                lock.queued.add(me)
                lock.changed.wait_for(lambda: me in lock.depths)
            except BaseException:
                lock.queued.discard(me)
                lock.depths.pop(me, None)
                lock.changed.notify_all()
                raise

    def __exit__(self, *_: object) -> None:
        lock, me = self._lock, threading.get_ident()
        with lock.mutex:
            lock.depths[me] -= 1
            if not lock.depths[me]:
                del lock.depths[me]
                if lock.claimed and not lock.depths:
                    lock.changed.notify_all()


class _Writing:
    def __init__(self, lock: SharedLock) -> None:
        self._lock = lock
        self._defers = self._interrupted = False

    def __enter__(self) -> None:
        lock, me = self._lock, threading.get_ident()
        try:
            with lock.mutex:
                if me in lock.depths:
                    raise RuntimeError(
                        "A model cannot be changed from inside a call that reads it."
                    )
                lock.claimed = me
                while lock.depths:
                    lock.changed.wait()
            self._defers = (
                me == threading.main_thread().ident
                and _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
            )
            if self._defers:
                _signal.signal(_signal.SIGINT, self._note_interrupt)
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_: object) -> None:
        lock = self._lock
        with lock.mutex:
            lock.claimed = None
            if lock.queued:
                lock.depths.update(dict.fromkeys(lock.queued, 1))
                lock.queued.clear()
                lock.changed.notify_all()
        if self._defers:
            self._defers = False
            _signal.signal(_signal.SIGINT, _signal.default_int_handler)
        if self._interrupted:
            self._interrupted = False
            raise KeyboardInterrupt

    def _note_interrupt(self, *_: object) -> None:
        self._interrupted = True
