"""Running glue-provider, and reading what it printed with python-ldap's parser."""

import contextlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import ldap.dn

import ldif
from glue_provider.cli import main

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "glue_provider"]


class Result(NamedTuple):
    status: int
    stdout: str
    stderr: str

    @property
    def entries(self):
        return Entries.parse(self.stdout)

    @property
    def json(self):
        return json.loads(self.stdout)


def run(*arguments, stdin=b""):
    """In this process."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
        mock.patch("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin))),
    ):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as leaving:
            status = leaving.code
    return Result(status, stdout.getvalue(), stderr.getvalue())


def run_process(*arguments, env=None, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        timeout=120,
        **options,
    )
    return Result(done.returncode, done.stdout, done.stderr)


class Record:
    """`record["MaxWallTime"]` is the one value of the attribute whose name ends so: an int if it can be, or None.

    `RunningJobs` does not mean `LocalRunningJobs` where an entry has both.
    """

    def __init__(self, dn, attributes):
        self.dn = dn
        self.attributes = {name: [value.decode() for value in values] for name, values in attributes.items()}

    def all(self, ending):
        names = [name for name in self.attributes if name.lower().endswith(ending.lower())]
        names = [name for name in names if not name.lower().endswith(f"local{ending.lower()}")] or names
        assert len(names) <= 1, f"{ending} could be any of {names}"
        return self.attributes[names[0]] if names else []

    def __getitem__(self, ending):
        values = self.all(ending)
        assert len(values) <= 1, f"{ending} has several values: {values}"
        return None if not values else int(values[0]) if values[0].lstrip("-").isdigit() else values[0]

    def __repr__(self):
        return f"Record({self.dn!r})"


class Entries(list):
    @classmethod
    def parse(cls, text):
        parser = ldif.LDIFRecordList(io.StringIO(text))
        parser.parse()
        return cls(Record(*record) for record in parser.all_records)

    def of(self, object_class):
        return [each for each in self if object_class.lower() in map(str.lower, each.all("objectClass"))]

    @property
    def ces(self):
        return {ce.all("GlueCEName")[0]: ce for ce in self.of("GlueCE")}

    @property
    def hosts(self):
        return {host.all("GlueHostName")[0]: host for host in self.of("GlueHost")}

    def views(self, queue):
        below = self.ces[queue].dn
        return {view.all("LocalID")[0]: view for view in self.of("GlueVOView") if view.dn.endswith(f",{below}")}

    def shares(self, queue):
        """By VO; under "" for the share of a whole queue."""
        vos = {each["ShareForeignKey"]: each["UserDomainForeignKey"] or "" for each in self.of("GLUE2MappingPolicy")}
        shares = (share for share in self.of("GLUE2ComputingShare") if share.all("MappingQueue") == [queue])
        return {vos.get(share["GLUE2ShareID"], ""): share for share in shares}

    def content(self):
        """For comparing: without order, time stamps or the spelling of names."""
        return {
            ldap.dn.dn2str(ldap.dn.str2dn(each.dn.lower())): {
                name.lower(): sorted(values)
                for name, values in each.attributes.items()
                if name.lower() != "glue2entitycreationtime"
            }
            for each in self
        }
