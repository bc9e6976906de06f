"""GLUE 1.3 and 2.0 must say the same."""

_SAME = {  # a VOView's attribute: the share's, and how many of its units make one
    "StateRunningJobs": ("ShareRunningJobs", 1),
    "StateWaitingJobs": ("ShareWaitingJobs", 1),
    "EstimatedResponseTime": ("AverageWaitingTime", 1),
    "WorstResponseTime": ("WorstWaitingTime", 1),
    "MaxRunningJobs": ("MaxRunningJobs", 1),
    "MaxWaitingJobs": ("MaxWaitingJobs", 1),
    "MaxTotalJobs": ("MaxTotalJobs", 1),
    "MaxObtainableWallClockTime": ("MaxWallTime", 60),
    "MaxWallClockTime": ("DefaultWallTime", 60),
    "MaxObtainableCPUTime": ("MaxTotalCPUTime", 60),
}


def assert_versions_agree(entries):
    assert entries.ces
    for queue, ce in entries.ces.items():
        shares = entries.shares(queue)
        views = entries.views(queue) if "" not in shares else {"": ce}
        assert views.keys() == shares.keys(), queue
        for vo, view in views.items():
            first = {name: None if view[name] in (-1, 444444, 2146660842) else view[name] for name in _SAME}
            second = {name: shares[vo][other] and shares[vo][other] // unit for name, (other, unit) in _SAME.items()}
            assert first == second, (queue, vo)
            _assert_free_slots_agree(view, shares[vo])
            _assert_bounds_agree(view, shares[vo])
            assert view["Status"].lower() == shares[vo]["ServingState"]
    [manager] = entries.of("GLUE2ComputingManager")
    assert (manager["TotalLogicalCPUs"] or 0) == sum(each["LogicalCPUs"] or 0 for each in entries.of("GlueSubCluster"))


def reference_job(share):
    fields = (value.partition("=") for value in share.all("OtherInfo") if value.startswith("ReferenceJob"))
    return {name.removeprefix("ReferenceJob"): int(number) for name, _, number in fields}


def _assert_free_slots_agree(view, share):
    """GLUE 1.3 counts jobs, and GLUE 2 their slots."""
    jobs = view["FreeJobSlots"]
    assert share["ShareFreeSlots"] == (jobs and jobs * reference_job(share)["CPUs"])


def _assert_bounds_agree(view, share):
    """Where GLUE 1.3 has no limit, GLUE 2 has the bound that follows from the wall time or the nodes."""
    slots = view["MaxSlotsPerJob"]
    if slots != -1:
        assert share["MaxSlotsPerJob"] == slots
    elif view["MaxRunningJobs"] in (None, -1):  # a limit would lower the assigned slots
        assert share["MaxSlotsPerJob"] == (view["AssignedJobSlots"] or None)
    times = [share[name] for name in ("MaxWallTime", "MaxTotalCPUTime") if share[name] is not None]
    assert share["ShareMaxCPUTime"] == min(times, default=None)
    if view["MaxCPUTime"] not in (None, -1):
        most = 2**31 if share["ShareMaxCPUTime"] is None else share["ShareMaxCPUTime"]
        assert share["DefaultCPUTime"] // 60 == min(view["MaxCPUTime"], most // 60)
