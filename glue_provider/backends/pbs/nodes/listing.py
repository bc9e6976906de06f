"""Reading `pbsnodes`. A node that cannot be read is left out, with a notice."""

import re

from glue_provider.backends.pbs.commands.records import read_records
from glue_provider.backends.pbs.nodes.openpbs import openpbs_vnode
from glue_provider.backends.pbs.nodes.torque import torque_vnode
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.settings.product import PbsProduct
from glue_provider.backends.shared.odd_rows import read_each
from glue_provider.common.notices import Notice
from glue_provider.model import MEMORY
from glue_provider.runner import CommandFailed, Output


def read_vnodes(output: Output, product: PbsProduct, notices: list[Notice]) -> list[Vnode]:
    try:
        records = read_records(output, "", required="state")
    except CommandFailed:
        if re.search(r"no node list|node list is empty", output.stderr, re.IGNORECASE):
            return []
        raise
    if not records:
        raise ValueError("it is empty")
    vnode_from = torque_vnode if product.is_torque else openpbs_vnode
    vnodes = read_each(output, records, vnode_from, notices, "node", name_of=lambda record: record.name)
    # Another host can take a resource from a vnode that runs no job itself, as in `resources_available.lic = @server`.
    lenders = {value[1:] for vnode in vnodes for value in vnode.record.values() if value[:1] == "@"}
    hosts = {vnode.host for vnode in vnodes if vnode.name in lenders or not _runs_no_jobs(vnode)}
    return [vnode for vnode in vnodes if vnode.host in hosts]


def _runs_no_jobs(vnode: Vnode) -> bool:
    """The admin has given it no CPUs. One that has never reported has no memory either."""
    return vnode.record.get("resources_available.ncpus") == "0" and bool(vnode.size.get(MEMORY)) and not vnode.jobs
