"""The options that say which events `evaluate` holds out."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Literal

from penchant.cli.scoring_options import scoring_option
from penchant.errors import SettingsError

if TYPE_CHECKING:
    from penchant.data.interactions import Interactions
    from penchant.evaluation.protocols import Cut


@dataclass(frozen=True)
class SplitOptions:
    split: Annotated[
        Literal["last", "time", "random", "replay"] | None,
        scoring_option("--split", None, "How to hold out events. Default: to suit the data."),
    ] = None
    test_share: Annotated[
        float | None,
        scoring_option("--test-share", "X", "The share to hold out. Default: 0.1; 0.2 at random."),
    ] = None
    split_at: Annotated[
        str | None,
        scoring_option("--split-at", "DATE", "Hold out the events from then on, as in 2024-11-01."),
    ] = None
    windows: Annotated[
        int,
        scoring_option("--windows", "N", "Repeat a split by time at earlier cuts.", min=1, max=100),
    ] = 1
    moment: Annotated[
        Literal["next", "within"],
        scoring_option(
            "--moment", None, "Predict each user's next visit, or events within a visit."
        ),
    ] = "next"

    def __post_init__(self) -> None:
        if self.moment == "within" and self.split == "replay":
            raise SettingsError(
                "--split replay ranks every event at its own moment. "
                "Leave out --moment within, or use --split time."
            )
        if self.split in ("last", "random") and (self.split_at is not None or self.windows > 1):
            raise SettingsError(
                f"--split-at and --windows cut by time. Leave out --split {self.split}."
            )
        if self.test_share is None:
            return
        if self.split_at is not None:
            raise SettingsError("--test-share and --split-at each say where to cut. Give one.")
        if self.kind in (None, "last"):
            raise SettingsError("--test-share needs --split time, random or replay. Add one.")
        if not 0 < self.test_share < 1:
            raise SettingsError(f"--test-share must lie between 0 and 1; got {self.test_share}.")

    @property
    def kind(self) -> str | None:
        return self.split or ("time" if self.split_at is not None or self.windows > 1 else None)

    def check_suits_lists(self) -> None:
        if self.windows > 1 or self.split == "replay" or self.moment == "within":
            raise SettingsError(
                "--lists gives each user one list, made at one moment. "
                "Leave out --windows, --split replay and --moment within."
            )
        if self.kind is None:
            raise SettingsError(
                "--lists is fair only on events that the other system had not seen. "
                "Add --split-at with the date on which its lists were made."
            )

    def latest_cut(self, data: "Interactions", seed: int, *, ratings: bool) -> "Cut":
        from penchant.evaluation.protocols import check_room, cut

        share, at, visits = self.test_share, self.split_at, self.moment == "within"
        latest = cut(data, self.kind, share=share, at=at, seed=seed, ratings=ratings, visits=visits)
        if self.windows > 1:
            check_room(latest, self.windows)
        return latest
