"""Slow work that all ranks need done, such as preparing the data."""

from collections.abc import Callable
from datetime import timedelta

from torch import distributed

from graphormer.errors import InputError

_PATIENCE = timedelta(days=30)


def first_rank_first(work: Callable[[], object]) -> None:
    """Rank 0 works, and then the others, who find it done unless their disk is another.

    They wait in a group of their own, because NCCL gives up on a collective after ten minutes. A
    fault on any rank is raised on all.
    """
    if not distributed.is_initialized():
        work()
        return
    group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
    is_first = distributed.get_rank() == 0
    for has_turn in (is_first, not is_first):
        fault, faults = "", [""] * distributed.get_world_size()
        try:
            if has_turn:
                work()
        except InputError as error:
            fault = str(error)
        distributed.all_gather_object(faults, fault, group)
        if any(faults):
            raise InputError(max(faults))
    distributed.destroy_process_group(group)
