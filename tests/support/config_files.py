"""A small configuration for the demo cluster, to which a test adds drop-ins."""

from tests.support.command import run


class ConfigFiles:
    def __init__(self, folder):
        self.main, self.drop_in_dir = folder / "config.yaml", folder / "config.yaml.d"
        self.main.write_text("ce: {host: ce.example.org}\nvos: {atlas: {groups: [atlas]}}\nstate_dir: kept\n")

    def add(self, name, text):
        self.drop_in_dir.mkdir(exist_ok=True)
        (self.drop_in_dir / name).write_text(text)
        return self.drop_in_dir / name

    def ldif(self, *arguments):
        return run("ldif", "--replay", "demo", "-c", self.main, *arguments)
