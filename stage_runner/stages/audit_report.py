"""`audit-report`: write the result in every format."""

import json

from stage_runner.context import StageContext
from stage_runner.contracts.audit import VERDICTS, AuditFolder, AuditResult
from stage_runner.contracts.declaration import NoParams
from stage_runner.documents import load, save, write_atomically
from stage_runner.investigation.applying import apply
from stage_runner.reachability.outputs.markdown import markdown_report
from stage_runner.reachability.outputs.openvex import openvex_document
from stage_runner.reachability.outputs.sarif import sarif_log

# The control plane reads no result past 4 MB.
MAX_RESULT_BYTES = 3 << 20


def run(context: StageContext, params: NoParams) -> AuditResult:
    folder, spec = AuditFolder(context.folder), context.request.spec
    result = load(folder.analysis, AuditResult)
    result.findings = apply(context.folder, result.findings)
    result.findings.sort(key=lambda each: (VERDICTS.index(each.verdict), each.tests_only, each.package, each.id))
    project = (spec.repository or spec.code_url).rstrip("/").rpartition("/")[2] or "project"
    write_atomically(folder.markdown, markdown_report(result, project).encode())
    write_atomically(context.folder.sarif, json.dumps(sarif_log(result), indent=1).encode())
    if result.findings:  # OpenVEX allows no document without a statement
        write_atomically(folder.openvex, json.dumps(openvex_document(result, project), indent=1).encode())
    save(context.folder.run_summary, result)
    return _within_limit(result)


def _within_limit(result: AuditResult) -> AuditResult:
    if len(result.model_dump_json(indent=2)) > MAX_RESULT_BYTES:
        for finding in result.findings:
            finding.details, finding.references, finding.symbols, finding.doubts = "", [], [], []
            finding.evidence[1:-1] = []
        result.warnings.append("There are so many findings that their details are only in run_summary.json.")
    return result
