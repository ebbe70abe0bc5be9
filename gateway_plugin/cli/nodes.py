"""`assay nodes`. Running gateways follow its changes within a second."""

import time
from dataclasses import asdict, fields
from typing import Annotated

import typer

from gateway_plugin.cli.ledger import CsvOption, NodeArgument, Printer, Rows, ledger, timestamp
from gateway_plugin.cli.options import ConfigOption, JsonOption
from gateway_plugin.errors import NotFound
from gateway_plugin.network.ledger import journal, members
from gateway_plugin.network.ledger.documents import BANS, BOARDS
from gateway_plugin.network.reputation.scoreboard import Scoreboard
from gateway_plugin.network.reputation.standing import State
from gateway_plugin.storage.database import Transaction

app = typer.Typer(help="Show the nodes' reputations, and drain, ban or pardon a node.")

_COLUMNS = (
    *("model", "node", "owner", "state", "scores"),
    *("reputation", "low", "high", "last_seen", "evidence"),
)


@app.command("list")
def list_all(
    config: ConfigOption = None, as_json: JsonOption = False, as_csv: CsvOption = False
) -> None:
    """Show every node that has worked or is registered, with any evidence against it."""
    printer = Printer(as_json, as_csv)
    with ledger(config) as transaction:
        rows = _rows(transaction)
    printer.show("nodes", _COLUMNS, rows)


@app.command()
def scores(
    node: NodeArgument,
    count: Annotated[int, typer.Option(min=1, max=10**9, help="How many.")] = 20,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """List a node's latest scores. JSON has their texts too, where those are stored."""
    printer = Printer(as_json, as_csv)
    with ledger(config) as transaction:
        found = journal.latest_scores(transaction, node, count)
    if not found:
        raise NotFound(f"the ledger has no scores for {node}")
    columns = [field.name for field in fields(journal.Recorded) if field.name != "texts"]
    printer.show("scores", columns, [asdict(one) | {"at": timestamp(one.at)} for one in found])


@app.command()
def drain(node: NodeArgument, config: ConfigOption = None) -> None:
    """Send a registered node nothing new. It may register again."""
    with ledger(config, write=True) as transaction:
        members.drain(transaction, node, None)


@app.command()
def ban(node: NodeArgument, config: ConfigOption = None) -> None:
    """Send a node nothing at all, until it is pardoned."""
    with ledger(config, write=True) as transaction:
        members.ban(transaction, node)


@app.command()
def pardon(node: NodeArgument, config: ConfigOption = None) -> None:
    """Lift a ban or a quarantine. The node's reputation starts again, on probation."""
    with ledger(config, write=True) as transaction:
        members.pardon(transaction, node)


def _rows(transaction: Transaction) -> Rows:
    boards = BOARDS.since(transaction)
    known: dict[tuple[str, str], tuple[str, float | None]] = {
        (model, member.name): (member.owner, None)
        for member in members.present(transaction, time.time())
        for model in member.read_listing().models
    }
    for model, board in boards.items():
        known |= {(model, name): (one.owner, one.seen) for name, one in board.histories.items()}
    bans = BANS.get(transaction)
    rows = []
    for (model, name), (owner, seen) in sorted(known.items()):
        standing = boards.get(model, Scoreboard()).standing(name, owner)
        state = State.BANNED if name in bans else standing.state
        cells = (model, name, owner, state.value, standing.scores, *standing.reputation)
        last_seen = timestamp(seen) if seen else None
        row = dict(zip(_COLUMNS, (*cells, last_seen, standing.evidence), strict=True))
        rows.append(row | {"flagged": standing.flagged, "judge": standing.judge})
    return rows
