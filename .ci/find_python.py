"""Print the path of a Python of the given version, installing one if PATH has none."""

import shutil
import subprocess
import sys

from tf_runbook.lab.binaries import conda_environment


def find_python(version: str) -> str:
    on_path = shutil.which(f"python{version}")
    # A version manager's shim can exist without the version behind it.
    probe = [on_path or "", "-c", "import ensurepip"]
    if on_path and subprocess.run(probe, capture_output=True).returncode == 0:
        return on_path
    return str(conda_environment(f"python-{version}", [f"python {version}.*"]) / "bin" / "python")


if __name__ == "__main__":
    print(find_python(sys.argv[1]))
