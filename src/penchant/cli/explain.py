"""`penchant explain`."""

from typing import Annotated, Any

from typer import Argument, Option

from penchant.cli.model_options import (
    AsIfSeenListed,
    ModelFile,
    Recent,
    Time,
    check_item,
    item_name,
    load_model,
    note_unused_occasion,
)
from penchant.cli.output import Output
from penchant.cli.terminal import note, printable
from penchant.model.recipe import traits_of


def explain(
    model_file: ModelFile,
    user: Annotated[str, Argument(metavar="USER", help="The user.")],
    item: Annotated[str, Argument(metavar="ITEM", help="The item whose score to explain.")],
    output: Output,
    n: Annotated[
        int, Option("-n", metavar="N", min=1, help="Past items to show; the rest share a row.")
    ] = 10,
    recent: Recent = None,
    include_seen: AsIfSeenListed = False,
    time: Time = None,
) -> None:
    """Show how a user's past items add up to a score.

    For a blend, the same score is then split by group of signals. With a catalogue, what the item's
    own attributes add comes last.
    """
    output.keep(model_file)
    model, state = load_model(model_file)
    check_item(state, item)
    explanation = model.explain(user, item, recent=recent, exclude_seen=not include_seen, time=time)
    note_unused_occasion(state, recent, time)

    # A large negative amount explains as much as a large positive one.
    by_size = sorted(explanation.items, key=lambda pair: -abs(pair[1]))
    shown = sorted(by_size[:n], key=lambda pair: -pair[1])
    terms = explanation.terms
    if rest := by_size[n:]:
        terms = {"other items": sum(amount for _, amount in rest), **terms}
    rows: list[dict[str, Any]] = [
        {"term": "item", "item": past, "amount": float(amount)} for past, amount in shown
    ]
    if state.item_table.labels:
        for row, label in zip(
            rows, state.item_table.labels_of([past for past, _ in shown]), strict=True
        ):
            row["label"] = label
    blank = {"label": None} if state.item_table.labels else {}
    rows += [
        {"term": term, "item": None, "amount": float(amount), **blank}
        for term, amount in terms.items()
    ]
    groups = []
    if traits_of(model.recipe).follows_visits:  # another model's groups only repeat its terms
        groups = [
            {"term": name, "amount": float(each)} for name, each in explanation.groups.items()
        ]
    strongest = sorted(explanation.attributes, key=lambda each: -abs(each[2]))[:n]
    attributes = [
        {"term": name if value is None else f"{name}={value}", "amount": amount}
        for name, value, amount in sorted(strongest, key=lambda each: -each[2])
    ]
    if output.is_table:
        score = f"{explanation.score:z.4f}"
        note(printable(f"For user {user}, {item_name(state, item)} scores {score}, the sum of:"))
        output.write_rows(rows)
        for heading, split in (
            ("The same score, by group of signals:", groups),
            ("What the item's attributes add to it:", attributes),
        ):
            if split:
                print(flush=True)
                note(heading)
                output.write_rows(split)
    elif groups or attributes:
        splits = {"item": rows, "group": groups, "attribute": attributes}
        output.write_rows([{**row, "by": by} for by, split in splits.items() for row in split])
    else:
        output.write_rows(rows)
