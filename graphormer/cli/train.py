"""``graphormer train``"""

from argparse import Namespace
from dataclasses import asdict
from pathlib import Path

import graphormer
from graphormer.atomic import write_json
from graphormer.checkpoint import load_checkpoint
from graphormer.cli.common import device_for, print_facts, print_scores
from graphormer.cli.dataset import dataset_for, print_notes
from graphormer.data.prepare import file_digest
from graphormer.nn.model import Graphormer
from graphormer.prediction.evaluation import Evaluation
from graphormer.prediction.export import write_export
from graphormer.prediction.loading import load, weights_file
from graphormer.report.run_report import write_report
from graphormer.run_folder import BEST_CHECKPOINT, RunFolder
from graphormer.training.assembly import assemble, predict_split
from graphormer.training.claim import check_is_free_or_a_run, claimed
from graphormer.training.dataset import Dataset
from graphormer.training.fairseq_run import read_history, train_network
from graphormer.training.plan import Plan, make_plan
from graphormer.training.results import write_predictions, write_split

_MOST_TARGETS_SHOWN = 20


def run(options: Namespace) -> None:
    folder = RunFolder(options.out)
    check_is_free_or_a_run(folder)
    start = _starting_flags(options.pretrained)
    data = dataset_for(options)
    size = len(data.rows("train"))
    plan = make_plan(
        size, data.targets.kind, options.epochs, options.pretrained, options.fairseq_flags
    )
    summary = data.summary() | plan.summary
    if data.flags.descriptors == "on":
        summary["Network"] += ", with RDKit's descriptors"
    if options.ensemble > 1:
        summary["Network"] += f"; an ensemble of {options.ensemble}"
    with claimed(folder, _settings(options, data, plan)):
        print_facts(summary)
        print_notes(data)
        write_split(data, folder.split)
        if folder.model.exists():
            print("This run is already trained.")
        else:
            _train(options, folder, data, plan, start)
        _report(options, folder, data, plan, summary)


def _starting_flags(pretrained: Path | None) -> list[str]:
    if pretrained is None:
        return []
    kind = (
        "graphormer" if isinstance(load(pretrained).networks[0], Graphormer) else "message_passing"
    )
    return ["--arch", kind, "--pretrained-model-name", str(weights_file(pretrained).absolute())]


def _settings(options: Namespace, data: Dataset, plan: Plan) -> dict[str, object]:
    """Files are known by their contents, so they can be moved."""
    flags = asdict(data.flags)
    pretrained = options.pretrained and file_digest(weights_file(options.pretrained))
    return {
        "data": file_digest(options.file),
        "columns": [data.smiles_column, *data.targets.names],
        "split": [flags[name] for name in ("split_column", "split_method", "split_seed")],
        "rows left out": [flags[name] for name in ("max_nodes", "censored")],
        "--descriptors": flags["descriptors"],
        "--from": pretrained,
        "--seed": options.seed,
        "--ensemble": options.ensemble,
        "--fingerprints": options.fingerprints,
        "network or schedule": " ".join(plan.flags),
    }


def _train(
    options: Namespace, folder: RunFolder, data: Dataset, plan: Plan, start: list[str]
) -> None:
    device, count = device_for(options), options.ensemble
    print(f"Training on the {'GPU' if device == 'cuda' else 'CPU'}. Log: {folder.log}", flush=True)
    plugin = ["--user-dir", str(Path(graphormer.__file__).parent), "--task", "graph_prediction"]
    networks = []
    for number in range(1, count + 1):
        flags = [
            *plugin,
            *data.flags.as_arguments(),
            *("--seed", str(options.seed + number - 1), *["--cpu"] * (device == "cpu")),
            *start,
            *plan.flags,
        ]
        title = "training" if count == 1 else f"network {number} of {count}"
        train_network(flags, plan, folder.save_dir(number), folder.log, title)
        networks.append(load_checkpoint(folder.save_dir(number) / BEST_CHECKPOINT).to(device))
    write_export(assemble(networks, data, plan.metric, options.fingerprints), folder.model)


def _report(
    options: Namespace, folder: RunFolder, data: Dataset, plan: Plan, summary: dict[str, str]
) -> None:
    model = load(folder.model).to(device_for(options))
    histories = [read_history(folder.save_dir(n + 1)) for n in range(options.ensemble)]
    outcome = {"Best epoch": plan.best_epochs(histories)}
    if model.blend:
        outcome["Forest"] = f"a share of {model.blend.alpha:g}, the best on the valid split"

    split = "test" if len(data.rows("test")) else "valid"
    rows, prediction = data.rows(split), predict_split(model, data, split)
    evaluation = Evaluation(model.targets, prediction, data.store.labels[rows])
    write_json(folder.metrics, {"split": split, **evaluation.as_json()})
    write_predictions(data, rows, prediction, folder.predictions(split))
    write_report(folder.report, data, split, evaluation, summary | outcome, histories, plan.metric)

    print_facts(outcome)
    print(f"\nOn the {split} split{'' if split == 'test' else ', which chose the best epoch'}:")
    print_scores(evaluation, _MOST_TARGETS_SHOWN)
    print(f"\nReport: {folder.report}")
