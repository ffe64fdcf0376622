"""Write garden.xlsx and garden-january.xlsx: the made-up sales of garden.csv, laid out as a planner keeps them."""

from datetime import date
from pathlib import Path

import numpy as np
import polars as pl
import xlsxwriter
from xlsxwriter.utility import xl_range

HERE = Path(__file__).parent
LABELS = ["region", "store", "category", "product"]
HEADER_ROW = 3
JANUARY = {  # shears, hoses and sprinklers; York had a sale of shears
    "Leeds": (41, 44, 19),
    "York": (52, 21, 11),
    "Bath": (19, 29, 12),
    "Exeter": (36, 30, 17),
}


def write(path: Path, table: pl.DataFrame) -> None:
    """Months run across, a region or store is named once, and each store has a row of formulas for its total."""
    months = [date.fromisoformat(name) for name in table.columns[len(LABELS) :]]
    with xlsxwriter.Workbook(path) as book:
        sheet, bold = book.add_worksheet("Sales"), book.add_format({"bold": True})
        sheet.write_column(0, 0, ["Garden shops: units sold", "All figures are made up"], bold)
        sheet.write_row(HEADER_ROW, 0, [name.title() for name in LABELS], bold)
        sheet.write_row(HEADER_ROW, len(LABELS), months, book.add_format({"bold": True, "num_format": "mmm-yy"}))
        sheet.set_column(0, len(LABELS) - 1, 13)
        sheet.freeze_panes(HEADER_ROW + 1, len(LABELS))

        def write_total(row: int, first_row: int, part: pl.DataFrame) -> None:
            for column, total in enumerate(np.nansum(part.drop(LABELS).to_numpy(), axis=0), len(LABELS)):
                sheet.write_formula(
                    row, column, f"=SUBTOTAL(9,{xl_range(first_row, column, row - 1, column)})", bold, total
                )

        row = HEADER_ROW + 1
        for (region,), stores in table.group_by("region", maintain_order=True):
            sheet.write(row, 0, region)
            for (store,), products in stores.group_by("store", maintain_order=True):
                sheet.write(row, 1, store)
                for cells in products.iter_rows():
                    sheet.write_row(row, 2, cells[2:])
                    row += 1
                sheet.write(row, 1, f"{store} total", bold)
                write_total(row, row - products.height, products)
                row += 1
        sheet.write(row, 0, "Grand total", bold)
        write_total(row, HEADER_ROW + 1, table)


if __name__ == "__main__":
    sales = pl.read_csv(HERE / "garden.csv").pivot("month", index=LABELS, sort_columns=True).sort(LABELS)
    write(HERE / "garden.xlsx", sales)
    january = [units for store in sales["store"].unique(maintain_order=True) for units in JANUARY[store]]
    write(HERE / "garden-january.xlsx", sales.with_columns(pl.Series("2027-01-01", january)))
