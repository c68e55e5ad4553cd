"""The catalogue as members of the model file. docs/model-file.md describes them."""

from collections.abc import Iterator

import numpy as np

from penchant.data.catalogue import (
    KINDS,
    Catalogue,
    CategoriesColumn,
    CodedColumn,
    Column,
    FlagColumn,
    NumberColumn,
    VectorColumn,
)
from penchant.limits import MAX_ATTRIBUTE_NUMBER, MAX_ATTRIBUTES, MAX_VALUE
from penchant.model.archive import Members, require
from penchant.model.packing import pack_texts, unpack_texts


def pack_catalogue(catalogue: Catalogue) -> dict[str, np.ndarray]:
    return {
        f"catalogue.{at}.{part}": array
        for at, column in enumerate(catalogue.columns.values())
        for part, array in _parts(column)
    }


def _parts(column: Column) -> Iterator[tuple[str, np.ndarray]]:
    yield "online", column.online
    if isinstance(column, NumberColumn | FlagColumn):
        yield "filled", (filled := column.filled())
        yield "values", column.values[filled].astype(bool if column.kind == "flag" else np.float64)
    else:
        yield "values", column.values
    if isinstance(column, CodedColumn | CategoriesColumn):
        yield from pack_texts("texts", column.vocabulary.entries).items()
    if isinstance(column, CategoriesColumn):
        yield "offsets", column.offsets
        yield "members", column.members


def unpack_catalogue(members: Members, items: int) -> Catalogue:
    kinds = members.header.get("catalogue", {})
    require(
        len(kinds) <= MAX_ATTRIBUTES and all(kind in KINDS for kind in kinds.values()),
        "its catalogue has unknown attributes",
    )
    return Catalogue(
        {
            name: _column(members, f"catalogue.{at}", kind, items)
            for at, (name, kind) in enumerate(kinds.items())
        }
    )


def _column(members: Members, name: str, kind: str, items: int) -> Column:
    online, stored = members.array(f"{name}.online", np.bool_, (items,)), f"{name}.values"
    if kind == "vector":
        vectors = members.array(stored, np.float32, (items, None), low=-MAX_VALUE, high=MAX_VALUE)
        return VectorColumn(kind, vectors, online)
    if kind in ("number", "flag"):
        filled = members.array(f"{name}.filled", np.bool_, (items,))
        flag, limit = kind == "flag", MAX_ATTRIBUTE_NUMBER
        values = np.full(items, -1, np.int8) if flag else np.full(items, np.nan)
        dtype, shape = np.bool_ if flag else np.float64, (int(filled.sum()),)
        values[filled] = members.array(stored, dtype, shape, low=-limit, high=limit)
        return (FlagColumn if flag else NumberColumn)(kind, values, online)
    texts = unpack_texts(members, f"{name}.texts")
    require(len(set(texts)) == len(texts) and all(texts), f"{name} repeats a value")
    if kind != "categories":
        codes = members.array(stored, np.int32, (items,), low=-1, high=len(texts) - 1)
        return CodedColumn(kind, codes, texts, online)
    offsets = members.offsets(f"{name}.offsets", None)
    sizes, shape = np.diff(offsets), (int(offsets[-1]),)
    codes = members.array(f"{name}.members", np.int32, shape, low=0, high=len(texts) - 1)
    pairs = np.sort(np.arange(len(sizes)).repeat(sizes) * len(texts) + codes)
    require(sizes.all() and np.diff(pairs).all(), f"{name} has an empty set, or a repeat in one")
    sets = members.array(stored, np.int32, (items,), low=-1, high=len(sizes) - 1)
    return CategoriesColumn(sets, offsets, codes, texts, online)
