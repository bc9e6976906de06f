"""The command line collects garbage rarely, so a reference cycle would keep every queue's working data."""

import gc

from glue_provider.site.applicants import QueueApplicants
from tests.counting.sites import free_slots, place, queue


def test_a_queues_applicants_are_freed_without_a_collection():
    gc.collect()
    gc.disable()
    try:
        assert free_slots(queue(place(free=4))) == 4
        assert not [each for each in gc.get_objects() if type(each) is QueueApplicants]
    finally:
        gc.enable()
