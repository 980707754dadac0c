"""Makes the benchmarks' stores, so that they can run where there is no RDKit."""

from .common import LABEL_COLUMNS, parser_for, store_of

if __name__ == "__main__":
    args = parser_for(__doc__, *LABEL_COLUMNS).parse_args()
    for name in LABEL_COLUMNS:
        store_of(name, getattr(args, name))
