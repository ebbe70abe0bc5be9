"""`assay leaderboard`."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.cli.options import JsonOption, SeedOption
from gateway_plugin.cli.output import print_json, print_table
from trainers.bradley_terry.leaderboard import Standing, rank_models, rating
from trainers.commands.options import ColumnOption, RowsOption
from trainers.readers import read_evidence
from trainers.reports.progress import note


def leaderboard(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Battles or scores.")],
    columns: ColumnOption = None,
    rows: RowsOption = None,
    seed: SeedOption = 0,
    json: JsonOption = False,
) -> None:
    """Rank models by Bradley-Terry strength, with 95% intervals clustered by prompt."""
    board = rank_models(read_evidence(files, columns, rows), seed)
    for line in board.notes:
        note(line)
    if json:
        print_json(board)
    else:
        _print_standings(board.models)


def _print_standings(standings: list[Standing]) -> None:
    grouped = standings[-1].group > 1
    cells: dict[str, Callable[[Standing], object]] = {
        "group": lambda row: row.group if grouped else "",
        "rank": lambda row: row.rank,
        "model": lambda row: row.model,
        "rating": lambda row: _shown(row.rating, ".0f"),
        "2.5%": lambda row: _shown(rating(row.low), ".0f"),
        "97.5%": lambda row: _shown(rating(row.high), ".0f"),
        "comparisons": lambda row: _shown(row.comparisons, ".0f"),
        "win rate": lambda row: _shown(row.win_rate, ".1%"),
        "mean score": lambda row: _shown(row.mean_score, ".3f"),
        "mean cost": lambda row: _shown(row.mean_cost, ".3g"),
    }
    used = [name for name, cell in cells.items() if any(map(cell, standings))]
    print_table(used, ([cells[name](row) for name in used] for row in standings))


def _shown(number: float, style: str) -> str:
    return "" if math.isnan(number) else format(number, style)
