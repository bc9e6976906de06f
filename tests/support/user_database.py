"""A user database for the provider alone, through nss_wrapper."""

import glob

from tests.support.services import missing


class UserDatabase:
    """A process that has `env` finds root and these people. It reads the files again when they change."""

    def __init__(self, folder, groups):
        """`groups` has each group's number and its users, with their numbers."""
        libraries = glob.glob("/usr/lib/*/libnss_wrapper.so")
        if not libraries:
            missing("libnss-wrapper")
        self._groups = groups
        self._passwd, self._group = folder / "passwd", folder / "group"
        self.env = {"LD_PRELOAD": libraries[0], "NSS_WRAPPER_PASSWD": str(self._passwd)}
        self.env["NSS_WRAPPER_GROUP"] = str(self._group)
        self.further_members = {}
        self.lose()

    @classmethod
    def of_pools(cls, folder, *vos, local=""):
        """Such as atlas001 to atlas003, in the group atlas. With `local="sgm"`, sgmatlas is in it too."""
        gids = {vo: 7000 + 100 * place for place, vo in enumerate(vos)}
        groups = {vo: (gid, {f"{vo}{n:03}": gid + n for n in (1, 2, 3)}) for vo, gid in gids.items()}
        for vo, (gid, uids) in groups.items() if local else ():
            uids[local + vo] = gid + 99
        return cls(folder, groups)

    def lose(self, users=(), groups=()):
        """Have everyone but those whose names start so."""
        passwd, group = ["root:x:0:0::/:/bin/sh"], ["root:x:0:"]
        for name, (gid, uids) in self._groups.items():
            if not name.startswith(tuple(groups)):
                group.append(f"{name}:x:{gid}:{','.join(self.further_members.get(name, ()))}")
            passwd += [
                f"{user}:x:{uid}:{gid}::/:/bin/sh" for user, uid in uids.items() if not user.startswith(tuple(users))
            ]
        self._passwd.write_text("\n".join(passwd) + "\n")
        self._group.write_text("\n".join(group) + "\n")
