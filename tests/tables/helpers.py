"""Small helpers for the tests of reading."""

import openpyxl

import penchant as pc


def rows_of(source, **options):
    """Each event as a tuple of plain Python values."""
    data = source if isinstance(source, pc.Interactions) else pc.read(source, **options)
    return list(zip(*(column.tolist() for column in data.columns().values()), strict=True))


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path
