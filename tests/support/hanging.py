"""Look-ups that hang in the C library, as with a dead sssd or name server."""

import subprocess

from tests.support.services import need

USERS = ("getpwent", "getpwnam", "getpwnam_r", "getpwuid_r", "getgrent", "getgrnam", "getgrnam_r", "getgrgid_r")
DNS = ("getaddrinfo", "gethostbyaddr_r")

_FUNCTION = """
void *{name}(void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h) {{
    while (access("{switch}", F_OK) == 0) usleep(100000);
    void *(*real)() = dlsym(RTLD_NEXT, "{name}");
    return real(a, b, c, d, e, f, g, h);
}}
"""


class Hanging:
    """In a process that has `env`, these functions do not return while the file `switch` exists."""

    def __init__(self, folder, functions):
        need("gcc")
        self.switch = folder / "hang"
        source = "#define _GNU_SOURCE\n#include <dlfcn.h>\n#include <unistd.h>\n"
        source += "".join(_FUNCTION.format(name=name, switch=self.switch) for name in functions)
        library = folder / "hanging.so"
        compiler = ["gcc", "-std=gnu11", "-shared", "-fPIC", "-o", library, "-xc", "-", "-ldl"]
        subprocess.run(compiler, input=source, text=True, check=True)
        self.env = {"LD_PRELOAD": str(library)}
