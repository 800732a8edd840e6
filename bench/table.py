"""What is measured: pages of tables, each a list of cases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from harness import Contender


@dataclass
class Table:
    key: str
    title: str
    about: str
    cases: Sequence[Any]
    contenders: Callable[[Any], dict[str, Contender]]
    """The first is the subject. A row's ratio is the fastest other's time over the subject's."""
    mean_target: float | None = None
    row_target: float | None = None
    limits: Callable[[Any], dict[str, Contender]] | None = None
    plotted: bool = False
    peer: str | None = None
    """The only one to compare with. Tables that differ only in this share their measurements."""


@dataclass
class Page:
    name: str
    title: str
    case_title: str
    peers: list[str]
    """The packages whose versions it gives."""
    method: str
    tables: list[Table]
    remarks: Callable[[], str]
    """Measurements that are not times."""
    only_best_peer: bool = False
    """Peers that are far behind in a first trial are left out of the race, and of the table."""
    most_rounds: int | None = None
