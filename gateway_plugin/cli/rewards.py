"""`assay rewards`."""

import time
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated

import typer

from gateway_plugin.cli.ledger import CsvOption, NodeArgument, Printer, ledger, timestamp
from gateway_plugin.cli.options import ConfigOption, JsonOption
from gateway_plugin.config import load_config
from gateway_plugin.config.network import RewardsConfig
from gateway_plugin.errors import Conflict, NotFound
from gateway_plugin.network.ledger import epochs, statements
from gateway_plugin.network.ledger.documents import POLICY
from gateway_plugin.network.ledger.epochs import LARGEST_AMOUNT, Settlement
from gateway_plugin.network.rewards.payouts import Payout
from gateway_plugin.storage.database import Transaction

app = typer.Typer(help="Preview, settle and audit the pay of nodes and evaluators.")

BudgetOption = Annotated[int, typer.Option(help="What to share out, in your smallest unit.")]
EpochArgument = Annotated[int, typer.Argument(min=1, max=LARGEST_AMOUNT, help="A settled epoch.")]


@app.command()
def preview(
    budget: BudgetOption,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """Show what settling the open epoch would pay. Nothing changes."""
    printer = Printer(as_json, as_csv)
    with ledger(config) as transaction:
        found = epochs.preview(transaction, budget, _policy(transaction, config))
    _show(printer, found)


@app.command()
def settle(
    budget: BudgetOption,
    epoch: Annotated[
        int | None,
        typer.Option(min=1, max=LARGEST_AMOUNT, help="Settle only this epoch, so a retry is safe."),
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """Share a budget out for the open epoch, for good, and open the next."""
    printer = Printer(as_json, as_csv)
    with ledger(config, write=True) as transaction:
        found = epochs.settle(transaction, budget, _policy(transaction, config), epoch, time.time())
    _show(printer, found)


@app.command()
def show(
    epoch: EpochArgument,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """Print a settled epoch's payouts again."""
    printer = Printer(as_json, as_csv)
    with ledger(config) as transaction:
        found = epochs.settlement(transaction, epoch)
    _show(printer, found)


@app.command()
def verify(epoch: EpochArgument, config: ConfigOption = None) -> None:
    """Recompute a settled epoch from the ledger, and fail if anything differs."""
    with ledger(config) as transaction:
        faults = epochs.discrepancies(transaction, epoch)
    if faults:
        raise Conflict(f"epoch {epoch} does not add up: {'; '.join(faults)}")
    print(f"epoch {epoch} adds up")


@app.command()
def statement(
    node: NodeArgument,
    config: ConfigOption = None,
    as_json: JsonOption = False,
    as_csv: CsvOption = False,
) -> None:
    """List every payout and correction of one node or evaluator."""
    printer = Printer(as_json, as_csv)
    with ledger(config) as transaction:
        entries = statements.statement(transaction, node)
    if not entries:
        raise NotFound(f"{node} has no payout in any settled epoch")
    rows = [asdict(entry) | {"at": timestamp(entry.at)} for entry in entries]
    total = sum(entry.amount for entry in entries)
    printer.show("entries", list(rows[0]), rows, node=node, total=total)


@app.command()
def correct(
    node: NodeArgument,
    epoch: Annotated[int, typer.Option(min=1, max=LARGEST_AMOUNT, help="The epoch to correct.")],
    amount: Annotated[int, typer.Option(help="What to add; below zero, what to take back.")],
    reason: Annotated[str, typer.Option(help="Goes on the statement. One entry for each reason.")],
    config: ConfigOption = None,
) -> None:
    """Add a correction to a node's statement. The payout itself stays as it was."""
    with ledger(config, write=True) as transaction:
        statements.correct(transaction, epoch, node, amount, reason, time.time())


def _policy(transaction: Transaction, config: Path | None) -> RewardsConfig:
    return load_config(config).network.rewards if config else POLICY.get(transaction)


def _show(printer: Printer, found: Settlement) -> None:
    printer.show(
        "payouts",
        [field.name for field in fields(Payout)],
        [asdict(payout) for payout in found.payouts],
        epoch=found.epoch,
        budget=found.budget,
        settled=found.settled,
    )
