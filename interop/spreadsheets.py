"""`write FILE` saves a workbook with openpyxl. `read FILE` prints a workbook's cells, and `junit FILE` a report's cases."""

import datetime
import json
import sys
from importlib import import_module

# By name, because these ship without types.
openpyxl = import_module("openpyxl")
verb, path = sys.argv[1:]

if verb == "write":
    workbook = openpyxl.Workbook()
    workbook.active.append(["How to fill this in"])
    sheet = workbook.create_sheet("Orders")
    sheet.append(["Exported", datetime.date(2026, 3, 2)])
    sheet.append([])
    sheet.append(["Order ID", "Day", "Count", "Price", "Paid", "Note"])
    sheet.append(["007", datetime.date(2026, 3, 1), 1200000, 0.1 + 0.2, True, "Größe\nzwei"])
    sheet.append(["-A", datetime.datetime(2026, 3, 1, 9, 30), -3.0, 12.5, False])
    sheet.merge_cells("B1:D1")
    workbook.save(path)
elif verb == "read":
    rows = openpyxl.load_workbook(path).active.iter_rows()
    print(json.dumps([[[cell.data_type, cell.value] for cell in row] for row in rows]))
else:
    cases = [case for suite in import_module("junitparser").JUnitXml.fromfile(path) for case in suite]
    print(json.dumps({case.name: [type(result).__name__ for result in case.result] for case in cases}))
