"""Finding ids about a run itself."""

from tf_runbook.model.findings import FindingKind

INCOMPLETE = FindingKind(
    id="run.incomplete",
    title="Steps of the runbook did not run",
    reason="Tags or a start task left steps out, so the absence of a finding proves nothing.",
    remedy="Run the whole runbook, without --tags, --skip-tags or --start-at-task.",
)

KINDS = (INCOMPLETE,)
