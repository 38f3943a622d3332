"""`function-knowledge`: find the function, and write the chosen artifacts about it."""

from stage_runner.context import StageContext
from stage_runner.contracts.base import ProblemError
from stage_runner.contracts.declaration import NoParams
from stage_runner.contracts.function import FunctionFolder, HarnessResult, HarnessSpec, KnowledgeOutput
from stage_runner.contracts.stage import StageProgress
from stage_runner.documents import save
from stage_runner.function.artifacts import EarlierKnowledge, write_artifacts
from stage_runner.function.finding import find_function
from stage_runner.function.locating import Query

MAX_CANDIDATES = 100


def run(context: StageContext, params: NoParams) -> KnowledgeOutput:
    folder = FunctionFolder(context.folder.root)
    record = HarnessSpec()
    try:
        output = _study(context, folder)
        record.function, record.setting = output.function, "library" if output.index == "clang" else None
        if context.request.spec.knowledge_only:
            save(folder.run_summary, HarnessResult(**output.model_dump(exclude={"library_cpu_seconds"})))
        return output
    except ProblemError as failure:
        record.problem = failure.problem
        raise
    finally:
        if not context.request.spec.knowledge_only:
            save(folder.harness_spec, record)
            folder.compile_log.write_text(f"{record.problem.message}\n" if record.problem else "")
            folder.run_log.write_text("")


def _study(context: StageContext, folder: FunctionFolder) -> KnowledgeOutput:
    spec, output = context.request.spec, KnowledgeOutput()
    earlier = EarlierKnowledge.of(folder)
    known = earlier.manifest.function if earlier else None
    query = Query(known.name, file=known.file) if known and not spec.function else Query.of(spec)
    studies = find_function(context, query, output)
    if known and len(studies) > 1:
        same = [each for each in studies if (each.place.file, each.place.signature) == (known.file, known.signature)]
        studies = same or studies
    if len(studies) > 1:
        output.candidates = [each.place for each in studies[:MAX_CANDIDATES]]
        return output

    [study], reused = studies, {}
    if earlier and known:
        if (known.file, known.name.rpartition("::")[2]) != (study.place.file, study.definition.short_name):
            message = (
                f"That knowledge is about {known.name} in {known.file}, not {study.place.name} in {study.place.file}."
            )
            raise ProblemError("bad_knowledge", message, "Leave out --knowledge-dir, or --function.")
        if (earlier.manifest.digest, known.line) == (study.digest, study.place.line):
            reused = earlier.files
        else:
            output.warnings.append(
                f"The earlier knowledge does not match {known.file} as it is now, so it was made again."
            )
    context.report(StageProgress(message=f"studying {study.place.name}"))
    output.function, output.index = study.place, study.index_kind
    output.artifacts = write_artifacts(folder, study, spec.artifacts, reused)
    return output
