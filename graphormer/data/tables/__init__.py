"""Users' files, in layers: ``formats`` gives cells, ``sheet`` finds the header and the molecules
among them, and ``labelled`` reads their labels. ``writing`` goes the other way."""
