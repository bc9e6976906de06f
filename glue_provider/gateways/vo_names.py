"""Which VO a token issuer, a group of people or an account stands for. Gateways show that only by its name."""

import re
from collections.abc import Iterable

from glue_provider.config import Config
from glue_provider.config.completion import completed_vos
from glue_provider.model import GatewayVo, Owner
from glue_provider.runner.people import People
from glue_provider.site.vos import VoMap

_WORD = re.compile(r"[a-z0-9]+")
_ROLES = re.compile(r"(?:p|pil|plt|pilot|prd|prod|production|sgm|lcgadmin|usr|user|users|pool|token|tokens)?\d*")


def vo_named_in(text: str, vos: Iterable[str]) -> str:
    """For example atlas, in `https://atlas-auth.cern.ch/` or `atlasprd01`. Empty for none."""
    words = _WORD.findall(text.lower())
    # `ops01` is of ops, and not of ops.example.org.
    for vo in sorted(vos, key=lambda vo: (len(set(_WORD.findall(vo.lower())[1:]) - set(words)), -len(vo))):
        name = next((word for word in _WORD.findall(vo.lower()) if word != "vo"), vo)  # vo.cta.in2p3.fr is cta
        if any(word.startswith(name) and _ROLES.fullmatch(word[len(name) :]) for word in words):
            return vo
    return ""


def vos_of_users(users: Iterable[str], config: Config, vos: dict[str, GatewayVo], people: People) -> dict[str, str]:
    """As their jobs in the scheduler are sorted. Empty for a user of no VO."""
    vo_map = VoMap(completed_vos(config, [vos]))
    return {user: vo_map.vo_of(Owner(user, group)) for user, group in people.primary_groups(users).items()}
