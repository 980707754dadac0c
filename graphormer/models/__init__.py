"""fairseq models. Importing this registers the whole plugin.

``--user-dir`` imports the modules in this folder. In a checkout it would find neither the tasks nor
the criterions, which lie beside the package; the model imports the task, and that the rest.
"""

from graphormer.models._quiet import quieten_fairseq
from graphormer.models.graphormer import GraphormerModel

__all__ = ["GraphormerModel"]

quieten_fairseq()
