"""Reading `pbsnodes`. A node that cannot be read is left out, with a notice."""

import re

from glue_provider.backends.pbs.commands.records import read_records
from glue_provider.backends.pbs.nodes.openpbs import openpbs_vnode
from glue_provider.backends.pbs.nodes.torque import torque_vnode
from glue_provider.backends.pbs.nodes.vnodes import Vnode
from glue_provider.backends.pbs.settings.product import PbsProduct
from glue_provider.backends.shared.odd_rows import read_each
from glue_provider.common.notices import Notice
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
    return read_each(output, records, vnode_from, notices, "node", name_of=lambda record: record.name)
