"""The report for people: verdict, cause, evidence, next command."""

from collections import Counter
from collections.abc import Iterator

from tf_runbook.model.errors import ExitCode
from tf_runbook.model.findings import SEVERITIES, Finding, Table
from tf_runbook.model.report import PlanReport, Report
from tf_runbook.reports.manifests import render_located
from tf_runbook.reports.plans import render_plan
from tf_runbook.reports.terminal import Style, paragraphs, printable

_UNAPPROVABLE = ("run.permission-missing", "run.dry-run-refused")
_MOST_PODS = 8
_MOST_TIMELINE_ROWS = 100


def render_report(
    report: Report, style: Style, *, plan_seen: bool = False, approve_with: str | None = None
) -> str:
    """With `plan_seen` the reader has just had all this at the prompt: give only the result.

    `approve_with` is what goes before the digest to approve a plan that is still open.
    """
    plans = [*report.earlier_plans, *filter(None, [report.plan])]
    touched = [plan for plan in plans if any(c.status != "planned" for c in plan.changes)]
    if plan_seen and not touched:
        # A guard that refused after the prompt has a finding that the reader has not seen.
        refusals = [found for found in report.findings if found.message in (report.error or "")]
        new = (render_finding(found, style) for found in refusals)
        return paragraphs(*new, _ending(report, plans, style))
    open_plan = report.plan if report.plan and report.plan not in touched else None
    return paragraphs(
        _heading(report, style),
        *(render_finding(found, style) for found in report.findings),
        *(_table(table, style) for table in report.tables),
        *(render_plan(plan, style, brief=plan_seen) for plan in plans),
        _ending(report, plans, style),
        [
            "To apply exactly this plan:",
            "  " + style.paint(approve_with + open_plan.digest, "cyan"),
        ]
        if open_plan and approve_with and not any(f.id in _UNAPPROVABLE for f in report.findings)
        else [],
    )


def render_question(report: Report, style: Style) -> str:
    """What an operator reads before approving."""
    return paragraphs(
        *(render_finding(found, style) for found in report.findings),
        render_plan(report.plan, style) if report.plan else [],
    )


def render_finding(found: Finding, style: Style) -> list[str]:
    if found.file:
        return render_located(found, style)
    where = f" on {found.cluster}" if found.cluster else ""
    head = f"{style.graded(found.severity)}  {style.paint(found.subject + where, 'bold')}"
    return [
        f"{head}  {style.paint(found.id, 'dim')}",
        *style.prose(found.message, 2),
        *style.field("Evidence", *found.evidence),
        *style.field("Advice" if found.severity == "info" else "Fix", found.remedy),
        *style.field("Next", *filter(None, [found.next]), tone="cyan", whole=True),
    ]


def _heading(report: Report, style: Style) -> list[str]:
    where = ", ".join(cluster.name for cluster in report.clusters)
    counts = Counter(found.severity for found in report.findings)
    tally = ", ".join(
        f"{counts[severity]} {severity}" for severity in SEVERITIES if counts[severity]
    )
    return [
        style.paint(report.runbook or "tf-runbook", "bold")
        + printable(f" on {where}" if where else "")
        + f": {style.graded(report.verdict)}"
        + style.paint(f"  ({tally})" if tally else "", "dim")
    ]


def _table(table: Table, style: Style) -> list[str]:
    title = table.title + (f" on {table.cluster}" if table.cluster else "")
    # A large slice has thousands of pods that are all alike.
    rows = table.rows
    if table.id == "pods":
        rows = sorted(rows, key=lambda row: row["phase"] == "Running")[:_MOST_PODS]
    elif table.id == "timeline":
        rows = rows[-_MOST_TIMELINE_ROWS:]
    hidden = len(table.rows) - len(rows)
    which = "earlier" if table.id == "timeline" else "more"
    more = style.prose(f"and {hidden} {which}; -o json lists them all", 2, "dim") if hidden else []
    return [style.paint(title, "bold"), *style.table(rows), *more]


def _ending(report: Report, plans: list[PlanReport], style: Style) -> list[str]:
    statuses = Counter(change.status for plan in plans for change in plan.changes)
    said = {found.message for found in report.findings}
    errors = [line for line in (report.error or "").splitlines() if line not in said]
    lines = [line for error in errors for line in style.prose(error, tone="red")]
    if statuses["applied"] or statuses["failed"]:
        done = ", ".join(f"{count} {status}" for status, count in statuses.items())
        lines += style.prose(f"Changes: {done}.", tone="bold")
        for label, verb in _ways_on(report, plans):
            lines.append(f"{label}: {style.paint(f'tf-runbook {verb} {report.run_id}', 'cyan')}")
    elif plans or report.exit_code == ExitCode.NOTHING_CHANGED:
        lines += style.prose("Nothing was changed.", tone="bold")
    return lines


def _ways_on(report: Report, plans: list[PlanReport]) -> Iterator[tuple[str, str]]:
    yield "The record", "history"
    changes = [change for plan in plans for change in plan.changes]
    if any(change.target.startswith("Runbook/") for change in changes):
        return
    if report.error and any(change.status in ("failed", "skipped") for change in changes):
        yield "To finish", "resume"
    if any(c.reversible and (c.status == "applied" or c.in_doubt) for c in changes):
        yield "To go back", "undo"
