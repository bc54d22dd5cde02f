"""JUnit XML, for the test tab of a CI system. It fails exactly when the exit code does."""

import re
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from tf_runbook.model.findings import Severity, at_least
from tf_runbook.model.report import Report
from tf_runbook.reports.manifests import errors_of, place_of, render_located, summary_of
from tf_runbook.reports.terminal import Style, printable

_NAME = "tf-runbook verify"


def render_junit(report: Report, fail_on: Severity) -> str:
    """A case for each finding, skipped if it is below `fail_on`, and one for reading the input."""
    root = Element("testsuites", name=_NAME)
    suite = SubElement(root, "testsuite", name=_NAME)
    whole = SubElement(suite, "testcase", classname=_NAME, name="All input is checked")
    if report.error:
        SubElement(whole, "error", message=printable(" ".join(errors_of(report))))
    SubElement(whole, "system-out").text = summary_of(report)
    for found in report.findings:
        file, name = printable(found.file or ""), printable(f"{found.id} at {place_of(found)}")
        case = SubElement(suite, "testcase", classname=file, name=name, file=file)
        if found.line:
            case.set("line", str(found.line))
        tag = "failure" if at_least(found.severity, fail_on) else "skipped"
        outcome = SubElement(case, tag, type=found.severity, message=printable(found.message))
        outcome.text = "\n".join(render_located(found, Style()))
    tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
    for attribute, tag in tags.items():
        for element in (root, suite):
            element.set(attribute, str(len(suite.findall(f".//{tag}"))))
    indent(root)
    # XML has no way to write these two, and `printable` lets them through.
    body = re.sub("[\ufffe\uffff]", "\ufffd", tostring(root, encoding="unicode"))
    declaration = '<?xml version="1.0" encoding="UTF-8"?>\n'
    return declaration + body.encode("ascii", "xmlcharrefreplace").decode()
