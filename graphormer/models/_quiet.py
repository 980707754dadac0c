"""Keeping fairseq's start-up noise out of the log. ``LOGLEVEL=DEBUG`` brings its messages back."""

import logging
import warnings

# The starts of messages that tell a user of this plugin nothing.
_NOISE = {
    "fairseq.tasks.fairseq_task": ("can_reuse", "reuse_data", "rebuild_", "creating new batches"),
    "fairseq.data.iterators": ("grouped total_num_itrs",),
    "fairseq.checkpoint_utils": ("Preparing to save", "State of"),
    "fairseq.trainer": ("Preparing to load", "Saving checkpoint", "Finished saving"),
    "fairseq_cli.train": ("Start iterating", "num. expert", "begin dry-run", "end of epoch"),
    "fairseq_cli.validate": (),
}


def quieten_fairseq() -> None:
    warnings.filterwarnings("ignore", module=r"hydra\.|fairseq\.dataclass\.")
    warnings.filterwarnings("ignore", r"\s*'config' is validated against ConfigStore")
    warnings.filterwarnings("ignore", r"`torch\.cuda\.amp\.", module=r"fairseq\.")
    warnings.filterwarnings("ignore", "'pin_memory' argument is set as true but no accelerator")
    logging.getLogger("hydra").setLevel(logging.INFO)
    for name in _NOISE:
        logging.getLogger(name).addFilter(_is_worth_reading)


def _is_worth_reading(record: logging.LogRecord) -> bool:
    if logging.root.isEnabledFor(logging.DEBUG):
        return True
    # The whole configuration and the whole model are logged as objects, not as strings.
    return isinstance(record.msg, str) and not record.msg.startswith(_NOISE.get(record.name, ()))
