"""OpenPBS and PBS Pro, and Torque 2.5 to 6."""

from glue_provider.backends.base import Backend

BACKEND = Backend(
    name="pbs",
    package=__name__,
    products=("pbs", "openpbs", "pbspro", "torque"),
    commands=("qstat", "pbsnodes"),
    inherited=("PBS_CONF_FILE", "PBS_SERVER", "PBS_DEFAULT", "PBS_EXEC", "PBS_HOME"),
    usual_folders=("/opt/pbs/bin",),
)
