"""Asking a real Slurm and the provider the same questions."""

import shutil
import subprocess
from functools import partial
from unittest import mock

from glue_provider.runner.people import People
from tests.support.command import run
from tests.support.services import need


def publish(slurm, folder, **sections):
    result = run("ldif", "-c", slurm.config(folder, **sections))
    assert result.status == 0, result.stderr
    return result


def publish_as(user, slurm, folder, **batch):
    """Slurm's commands run as `user`. This process cannot, as its Python may be out of that user's reach."""
    need("setpriv")
    programs = folder / "bin"
    programs.mkdir(exist_ok=True)
    for name in ("scontrol", "squeue", "sacctmgr"):
        command = f"setpriv --reuid={user} --regid=nogroup --clear-groups {shutil.which(name)}"
        (programs / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (programs / name).chmod(0o755)
    with mock.patch("glue_provider.runner.live.People", partial(People, user)):
        return publish(slurm, folder, batch={"bin_dir": programs, **batch})


def listed(slurm, job, column):
    return slurm("squeue", "-a", "-h", "-j", job, "-o", column).strip()


def starts_now(slurm, user, *options):
    """The ID of a job that Slurm started at once, or None if it refused or would have queued it."""
    done = subprocess.run(
        [shutil.which("salloc"), "--no-shell", "--immediate", *options],
        env=slurm.env,
        cwd="/",
        user=user,
        group=user,
        extra_groups=[],
        capture_output=True,
        text=True,
        timeout=120,
    )
    print(user, options, done.stderr)  # shown when a test fails
    return done.stderr.partition("Granted job allocation ")[2].split()[0] if done.returncode == 0 else None


def fill(slurm, users, *options):
    """Start single-CPU jobs until Slurm starts no more. Gives their number."""
    started = 0
    for user in users:
        while starts_now(slurm, user, *options):
            started += 1
    return started
