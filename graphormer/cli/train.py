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
    train(options, options.file.name, {})


def train(options: Namespace, title: str, facts: dict[str, str]) -> None:
    """``facts`` take the place of the summary's own."""
    folder = RunFolder(options.out)
    check_is_free_or_a_run(folder)
    pretrained = options.pretrained and load(options.pretrained).networks[0].config
    data = dataset_for(options)
    size = len(data.rows("train"))
    plan = make_plan(size, data.targets.kind, options.epochs, pretrained, options.fairseq_flags)
    summary = data.summary() | plan.summary | facts
    if pretrained:
        summary["Network"] += f", from {options.pretrained}"
    if data.flags.descriptors == "on":
        summary["Network"] += ", with RDKit's descriptors"
    if options.ensemble > 1:
        summary["Network"] += f"; an ensemble of {options.ensemble}"
    with claimed(folder, _settings(options, data, plan)):
        print_facts(summary)
        print_notes(data)
        write_split(data, folder.split)
        if folder.model.exists():
            print(f"This run is already trained. To rebuild {folder.model}, delete that folder.")
        else:
            _train(options, folder, data, plan)
        _report(options, folder, data, plan, title, summary)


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


def _train(options: Namespace, folder: RunFolder, data: Dataset, plan: Plan) -> None:
    device, count = device_for(options), options.ensemble
    verb = "Resuming" if any(folder.checkpoints.glob("*/*.pt")) else "Training"
    print(f"{verb} on the {'GPU' if device == 'cuda' else 'CPU'}. Log: {folder.log}", flush=True)
    common = ["--user-dir", str(Path(graphormer.__file__).parent), "--task", "graph_prediction"]
    if options.pretrained:
        common += ["--pretrained-model-name", str(weights_file(options.pretrained).absolute())]
    networks = []
    for number in range(1, count + 1):
        flags = [
            *common,
            *data.flags.as_arguments(),
            *("--seed", str(options.seed + number - 1), *["--cpu"] * (device == "cpu")),
            *plan.flags,
        ]
        label = "training" if count == 1 else f"network {number} of {count}"
        train_network(flags, plan, folder.save_dir(number), folder.log, label)
        networks.append(load_checkpoint(folder.save_dir(number) / BEST_CHECKPOINT).to(device))
    write_export(assemble(networks, data, plan.metric, options.fingerprints), folder.model)


def _report(
    options: Namespace,
    folder: RunFolder,
    data: Dataset,
    plan: Plan,
    title: str,
    summary: dict[str, str],
) -> None:
    model = load(folder.model).to(device_for(options))
    histories = [read_history(folder.save_dir(n + 1)) for n in range(options.ensemble)]
    outcome = {"Best epoch": plan.best_epochs(histories)}
    if model.blend:
        outcome["Blend"] = str(model.blend)

    split = "test" if len(data.rows("test")) else "valid"
    rows, prediction = data.rows(split), predict_split(model, data, split)
    evaluation = Evaluation(model.targets, prediction, data.store.labels[rows])
    write_json(folder.metrics, {"split": split, **evaluation.as_json()})
    write_predictions(data, rows, prediction, folder.predictions(split))
    summary = summary | outcome
    write_report(folder.report, title, data, split, evaluation, summary, histories, plan.metric)

    print_facts(outcome)
    print(f"\nOn the {split} split{'' if split == 'test' else ', which chose the best epoch'}:")
    print_scores(evaluation, _MOST_TARGETS_SHOWN)
    print(f"\nReport: {folder.report}")
