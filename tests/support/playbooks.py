"""Runbooks as a user would write them."""

import yaml

APPLY = {"name": "Apply", "tf_runbook.ops.apply": None, "throttle": 1}
REPORT = {"name": "Report", "tf_runbook.ops.report": None}


def force(name="stuck", **keywords):
    action = {"tf_runbook.ops.stage_slice_finalizer_removal": {"name": name}}
    return {"name": f"Stage {name}", **action, **keywords}


def retry(name="failed", **keywords):
    return {"name": f"Retry {name}", "tf_runbook.ops.stage_slice_retry": {"name": name}, **keywords}


def step(action, **arguments):
    return {"name": action.capitalize(), f"tf_runbook.ops.{action}": arguments}


def play(*tasks, risk="high", inputs=None, **keywords):
    header = {"title": "A test", "risk": risk, **({"inputs": inputs} if inputs else {})}
    return {
        "name": "A test",
        "hosts": "localhost",
        "connection": "local",
        "gather_facts": False,
        "vars": {"tf_runbook": header},
        "tasks": list(tasks),
        **keywords,
    }


def write_playbook(folder, *plays, name="mine.yml"):
    path = folder / name
    path.write_text(yaml.safe_dump(list(plays), sort_keys=False))
    return path
