"""Recording work on a GPU once, as a CUDA graph, to replay it later in a single launch."""

import gc
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from graphormer.errors import InputError, gist

Work = Callable[[], Tensor]


class CudaRecorder:
    """Its recordings share their memory, so read one's result before replaying another."""

    def __init__(self, device: torch.device) -> None:
        if device.type != "cuda":
            raise InputError("--cuda-graphs on needs a GPU")
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    @contextmanager
    def session(self) -> Iterator[None]:
        """Rehearse and record in here, because the default stream cannot be recorded."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.synchronize()

    def rehearse(self, work: Work) -> None:
        """Raises ``RuntimeError`` if the work waits for the GPU, as no recording can.

        That is found out here, because a failed recording leaves CUDA unfit to go on with.
        """
        work()  # builds, checks and tunes whatever is done on first use
        with warnings.catch_warnings(action="ignore"):  # that this mode is a prototype
            torch.cuda.set_sync_debug_mode("error")
        try:
            work()
        except torch.OutOfMemoryError:
            raise
        except RuntimeError as error:
            raise RuntimeError(
                f"they need the CUDA kernels, and a criterion that reads no value ({gist(error)})"
            ) from error
        finally:
            torch.cuda.set_sync_debug_mode("default")

    def record(self, work: Work) -> Work:
        gc.collect()  # a rehearsal's tensors must not be freed while recording
        graph = torch.cuda.CUDAGraph()
        try:
            # Meanwhile fairseq's thread may pin the next batch, which the default mode forbids.
            with torch.cuda.graph(graph, self._pool, self._stream, "thread_local"):
                result = work()
        except RuntimeError as error:
            raise InputError(
                f"the step could not be recorded ({gist(error)}). Add --cuda-graphs off"
            ) from error

        def replay() -> Tensor:
            graph.replay()
            return result

        return replay
