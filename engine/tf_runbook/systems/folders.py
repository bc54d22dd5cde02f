"""Where tf-runbook keeps things between runs."""

import os
from pathlib import Path


def state_folder() -> Path:
    if chosen := os.environ.get("TF_RUNBOOK_STATE_DIR"):
        return Path(chosen).expanduser().absolute()
    import platformdirs

    return platformdirs.user_state_path("tf-runbook")


def cache_folder() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("tf-runbook")
