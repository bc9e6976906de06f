"""Types for the values of options."""

import argparse
import re

from glue_provider.ldif.url import LdapUrl


def seconds(text: str) -> float:
    if not re.fullmatch(r"[0-9]{0,7}\.?[0-9]+", text) or not 0 < float(text) < 1e6:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds above 0 and under a million")
    return float(text)


def amount(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,18}", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number, without a unit")
    return int(text)


def ldap_url(text: str) -> LdapUrl:
    try:
        return LdapUrl.parse(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from error
