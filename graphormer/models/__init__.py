"""fairseq models. Importing this registers the whole plugin.

``--user-dir`` imports the modules in this folder. In a checkout it would find neither the tasks nor
the criterions, which lie beside the package, so they are imported here.
"""

import graphormer.tasks as tasks
from graphormer.models import baselines, unsupported
from graphormer.models._quiet import quieten_fairseq
from graphormer.models.graphormer import GraphormerModel

__all__ = ["GraphormerModel", "baselines", "tasks", "unsupported"]

quieten_fairseq()
