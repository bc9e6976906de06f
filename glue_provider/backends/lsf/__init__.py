"""IBM LSF 9 and 10, volclava and OpenLava."""

from glue_provider.backends.base import Backend

BACKEND = Backend(
    name="lsf",
    package=__name__,
    products=("lsf", "volclava", "openlava"),
    commands=("bqueues", "bhosts", "lsid"),
    inherited=("LSF_ENVDIR", "LSF_BINDIR", "LSF_LIBDIR", "LSF_SERVERDIR"),
    # Without LSB_NTRIES the b* commands wait for a dead daemon without end.
    settings={"LSB_NTRIES": "1"},
)
