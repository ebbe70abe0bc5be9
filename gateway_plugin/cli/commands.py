"""Every command, by the words that call it. A command's module is imported only when it runs."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """`target` is `module:name`, of a function or of a `typer.Typer` with subcommands."""

    words: str
    target: str
    summary: str


GROUPS = {
    "train": "Fit a model and publish it.",
    "eval": "Measure a model on held-out data.",
}

COMMANDS = (
    Command("serve", "gateway_plugin.cli.serve:serve", "Run the gateway."),
    Command("demo", "gateway_plugin.cli.demo:demo", "Start a gateway, and route and score."),
    Command("route", "gateway_plugin.cli.route:route", "Choose a model for each prompt in a file."),
    Command("score", "gateway_plugin.cli.score:score", "Score each answer in a file."),
    Command("check", "gateway_plugin.cli.check:check", "Validate a configuration and its nodes."),
    Command("artifacts", "gateway_plugin.cli.artifacts:app", "List, pin and roll back versions."),
    Command("triton", "gateway_plugin.cli.triton:app", "Serve the models from Triton."),
    Command("nodes", "gateway_plugin.cli.nodes:app", "Show and manage nodes."),
    Command("rewards", "gateway_plugin.cli.rewards:app", "Preview, settle and audit pay."),
    Command("evaluator", "gateway_plugin.cli.evaluator:evaluator", "Vote in consensus rounds."),
    Command("init", "trainers.commands.init:init", "Write a configuration from endpoints."),
    Command("calibrate", "trainers.commands.calibrate:calibrate", "Measure your own models."),
    Command("add-model", "trainers.commands.calibrate:add_model", "Profile one more model."),
    Command("leaderboard", "trainers.commands.leaderboard:leaderboard", "Rank models."),
    Command("train router", "trainers.commands.router:train", "Fit the router."),
    Command("train judge", "trainers.commands.judges:train", "Train a tier of the cascade."),
    Command("train mirt", "trainers.commands.mirt:train", "Fit abilities and items."),
    Command("train sae", "trainers.commands.sae:train", "Learn concepts from activations."),
    Command("traffic", "trainers.commands.traffic:export", "Print the stored routed requests."),
    Command("eval router", "trainers.commands.router:evaluate", "Draw the cost-quality frontier."),
    Command("eval judge", "trainers.commands.judges:evaluate", "Measure the cascade."),
    Command("label", "trainers.commands.judges:label", "Have an LLM score rows for training."),
    Command("audit", "trainers.commands.mirt:audit", "Report what benchmarks measure."),
    Command("prune", "trainers.commands.mirt:prune", "Keep the most informative items."),
    Command("place", "trainers.commands.mirt:place", "Estimate a model from a few answers."),
    Command("gaps", "trainers.commands.sae:gaps", "Find gaps in models, benchmarks and traffic."),
    Command(
        "build-benchmark",
        "trainers.commands.benchmark:build",
        "Build an evaluation set from a requirement.",
    ),
    Command("simulate", "trainers.commands.simulate:simulate", "Replay attacks on the rewards."),
)
