"""Progress bars, which show only on a terminal and leave no trace."""

from tqdm import tqdm


def progress_bar(title: str, total: int | None = None, unit: str = "molecules") -> tqdm:
    return tqdm(desc=title, total=total, unit=f" {unit}", disable=None, leave=False)
