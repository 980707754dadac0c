"""A stand-in for CUDA graphs on the CPU, with the same two hazards.

A recording is a list of operator calls on fixed tensors. So a replay sees new values only if they
were written into those tensors, and repeats every Python number and decision of the recording.
"""

from contextlib import nullcontext

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        if torch.Tag.data_dependent_output in operator.tags:
            raise RuntimeError(f"{operator} reads a value")
        results = operator(*args, **kwargs or {})
        if not operator.is_view:
            self.calls.append((operator, args, kwargs or {}, results))
        return results

    @torch.no_grad()
    def replay(self):
        for operator, args, kwargs, results in self.calls:
            again = operator(*args, **kwargs)
            for recorded, new in zip(tree_leaves(results), tree_leaves(again), strict=True):
                if torch.is_tensor(recorded) and recorded.data_ptr() != new.data_ptr():
                    recorded.data.copy_(new)


class TapeRecorder:
    session = nullcontext

    def __init__(self, device):
        pass

    def rehearse(self, work):
        with _Tape():
            work()

    def record(self, work):
        with _Tape() as tape:
            result = work()
        return lambda: (tape.replay(), result)[1]


def install_without_memory():
    def record(self, work):
        raise torch.OutOfMemoryError("CUDA out of memory")

    install()
    TapeRecorder.record = record


def install():
    """For a process that is about to run fairseq-train."""
    import graphormer.models
    import graphormer.step.step
    import graphormer.tasks.fast_step

    graphormer.step.step.CudaRecorder = TapeRecorder
    # fp16 is refused on a CPU only because fairseq's handling of an overflow needs a GPU.
    graphormer.tasks.fast_step._precision = lambda cfg: str(cfg.precision).replace("auto", "fp32")
