"""Measures the rows of a page, and prints them as they come."""

import re

import report
from harness import front_runners, race
from table import Page, Table

_measured: dict[object, report.Row] = {}


def measure(page: Page, table: Table, case: object, rounds: int) -> report.Row:
    if table.peer is None:
        return measure_all(page, table, case, rounds)
    key = table.contenders, case
    if key not in _measured:
        _measured[key] = measure_all(page, table, case, rounds)
    return _measured[key].against(table.peer)


def measure_all(page: Page, table: Table, case: object, rounds: int) -> report.Row:
    contenders = table.contenders(case)
    if page.only_best_peer:
        contenders = front_runners(contenders)
    limits = table.limits(case) if table.limits else {}
    seconds = race(contenders | limits, rounds)
    return report.Row(
        case,
        {name: seconds[name] for name in contenders},
        {name: contender.error for name, contender in contenders.items()},
        max((seconds[name] for name in limits), default=None),
    )


def run_page(page: Page, pattern: str, rounds: int) -> list[report.Result]:
    results = []
    for table in page.tables:
        result = report.Result(page, table)
        for case in table.cases:
            if re.search(pattern, f"{page.name} {table.key} {case}"):
                result.rows.append(row := measure(page, table, case, rounds))
                if len(result.rows) == 1:
                    print("", table.title, *result.header(), sep="\n")
                    results.append(result)
                print(report.line(row.cells(page.only_best_peer)), flush=True)
    return results
