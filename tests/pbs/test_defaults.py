"""A default installation raises no doubt."""

import pytest

from glue_provider.backends.pbs.doubts import could_limit


@pytest.mark.parametrize("name", ["openpbs-a", "openpbs-a-release", "torque-a", "torque-a-2.5"])
def test_no_setting_that_a_recorded_release_prints_is_in_doubt(server, name):
    site = server(name)
    lines = (line for command in ("qstat -Bf", "qstat -Qf") for line in site.cluster.text(command).splitlines())
    settings = {line.split()[0] for line in lines if " = " in line}
    assert "pbs_version" in settings
    assert [setting for setting in settings if could_limit(setting)] == []
