"""From a harness that a model wrote to one that runs beside ours, a request for its repair, or a rejection."""

import shutil
from pathlib import Path

from skills.fix_harness.schema import Answer as Fixed
from skills.improve_harness.schema import Answer as Improved
from skills.inputs import WrittenHarness
from skills.repair_build.schema import Answer as Repaired
from skills.synthesize.schema import Answer as Synthesized
from stage_runner.consulting.questions import question_id
from stage_runner.contracts.crashes import Trace
from stage_runner.contracts.harnesses import Harness
from stage_runner.contracts.proposals import Draft, Matter
from stage_runner.crashes.evidence import label_of, stack_evidence
from stage_runner.crashes.intake import crash_folder
from stage_runner.crashes.model_harness import why_it_may_be_misuse
from stage_runner.crashes.replay import Replayer
from stage_runner.crashes.signature import signature_of
from stage_runner.crashes.store import CrashFolder
from stage_runner.documents import write_atomically
from stage_runner.fuzzing.linking import link_fuzzer
from stage_runner.proposals.audition import Audition, audition
from stage_runner.proposals.desk import Desk
from stage_runner.proposals.diagnostics import boil_down, first_complaint
from stage_runner.proposals.vetting import Vetting, tidied
from stage_runner.seeds.corpus import add_inputs, input_names, read_input
from stage_runner.seeds.seeder import Seeder
from stage_runner.synthesis.gate import objection_to
from stage_runner.synthesis.program import decode
from stage_runner.synthesis.rendering import SUFFIXES
from stage_runner.synthesis.writing import drop

MAX_REPAIRS = 3
# It has shown only that it adds something. The fuzzing scheduler gives it more for as long as it gains.
FIRST_WEIGHT = 0.1
INHERITED_INPUTS = 300
KEPT_BY_A_FIX = 0.8  # of the branches that the faulty harness took
LEAKS = "Memory leaks. If the harness already frees all that it should, send it back unchanged."


class RejectedError(Exception):
    pass


class HarnessGate:
    def __init__(self, desk: Desk) -> None:
        self._desk, self._bench, self._folder = desk, desk.bench, desk.folder
        self._vetting = Vetting(desk.bench)

    def judge_answers(self) -> None:
        shapes: list[type[WrittenHarness]] = [Fixed, Repaired, Improved, Synthesized]
        for matter, answer in (each for shape in shapes for each in self._desk.answered(shape)):
            assert matter.draft
            if self._desk.harness(matter.draft.name):
                self._desk.keep(matter, f"It is {matter.draft.name}.")  # by a try that was killed
                continue
            try:
                self._judge(matter, matter.draft, answer)
            except RejectedError as rejection:
                self._desk.reject(matter, f"Not kept: {rejection}.")
                self._clear_away(matter.draft.name)

    def _judge(self, matter: Matter, draft: Draft, answer: WrittenHarness) -> None:
        source = tidied(answer.source, draft.language, self._bench.api.defines)
        path = self._folder.work / "proposals" / matter.question / f"{draft.name}{SUFFIXES[draft.language]}"
        write_atomically(path, source.encode())
        harness = self._describe(draft, path, source)
        self._build(matter, draft, harness, source)
        self._seed(draft, harness, answer)
        if draft.crash:
            self._check_cure(draft)
        # A function that a header defines may be inlined without a trace. The audition's build is not optimised.
        _require_no(objection_to(self._folder, self._bench.build, harness, None))
        heard = audition(self._bench, self._desk.trials, harness)
        if not self._finds_a_bug(matter, draft, source, heard):
            self._check_coverage(draft, heard)
        self._adopt(draft, harness, source, heard)
        opened = " It opens the blocked branch." if draft.branch is not None and heard.taken[draft.branch] else ""
        self._desk.keep(matter, f"It is {draft.name}, and adds {heard.gained} branches.{opened}", heard.gained)

    def _describe(self, draft: Draft, path: Path, source: str) -> Harness:
        parent = self._desk.harness(draft.parent)
        return Harness(
            name=draft.name,
            shape="model",
            language=draft.language,
            source=str(path.relative_to(self._folder.root)),
            targets=self._desk.briefing.named_in(source),
            format=draft.name,
            weight=FIRST_WEIGHT,
            max_len=parent.max_len if parent else Harness.model_fields["max_len"].default,
        )

    def _build(self, matter: Matter, draft: Draft, harness: Harness, source: str) -> None:
        path = self._folder.root / harness.source
        if self._bench.seconds_left <= 0:
            raise RejectedError("there was no time left to try it")
        _require_no(self._vetting.objection_to_text(path))
        if not (log := self._vetting.compile_errors(path, draft.language)):
            _require_no(self._vetting.objection_to_object(path))
            linked = link_fuzzer(self._folder, self._bench.build, harness, seconds=self._bench.seconds_left)
            if linked.ok:
                return
            log = linked.log or linked.status
        errors = boil_down(log).replace(f"{Path(harness.source).parent}/", "")
        first = first_complaint(errors)
        if following := _next_try(draft, first):
            ask_for_repair(self._desk, following, source, errors, matter.wave)
        raise RejectedError(f"it does not build: {first}")

    def _seed(self, draft: Draft, harness: Harness, answer: WrittenHarness) -> None:
        seeds = [seed.data for seed in answer.seeds]
        if parent := self._desk.harness(draft.parent):
            corpus = self._folder.corpus(parent.name)
            names = input_names(corpus)
            chosen = names if draft.crash else names[:: len(names) // INHERITED_INPUTS + 1]
            inherited = (read_input(corpus, name) or b"" for name in chosen)
            seeds += [decode(data).payload if parent.is_generated else data for data in inherited]
        add_inputs(self._folder.corpus(harness.name), filter(None, seeds))
        entry = self._desk.briefing.functions.get(draft.target)
        # The seeder chooses samples and words by the entry function, which a pipeline has as its format.
        like = harness.model_copy(update={"format": entry.symbol if entry else parent.format if parent else draft.name})
        Seeder(self._folder, self._bench.build, self._bench.api).prepare(like)

    def _check_cure(self, draft: Draft) -> None:
        crash, binary = CrashFolder.of(self._folder, draft.crash or ""), self._folder.binary(draft.name)
        for sample in (each for each in crash.samples() if each.harness == draft.parent):
            replayer = Replayer(self._bench.sources, binary, sample.trace, self._bench.deadline)
            replay = replayer.run((crash.sample(sample.name) / "input").read_bytes())
            if replay.trace is not None or not replay.ran:
                raise RejectedError("the input still crashes it")

    def _finds_a_bug(self, matter: Matter, draft: Draft, source: str, heard: Audition) -> bool:
        """A crashing input leaves no coverage, so a new crash of the library's counts in its place."""
        if heard.crash is None:
            return False
        evidence = list(stack_evidence(heard.crash, self._bench))
        if label_of(evidence) == "harness_bug":
            reason = " ".join(each.text for each in evidence if each.points_to == "harness")
            if following := _next_try(draft, heard.crash.crash_type):
                ask_for_fix(self._desk, following, source, heard.crash, reason, matter.wave)
            raise RejectedError(f"it crashes by its own fault. {reason.rstrip('.')}")
        # One that outlasts a repair may well be the library's, and is for triage to judge.
        if heard.crash.family == "leak" and (following := _next_try(draft, heard.crash.crash_type)):
            ask_for_fix(self._desk, following, source, heard.crash, LEAKS, matter.wave)
            raise RejectedError("it leaks")
        is_known = crash_folder(self._folder, signature_of(heard.crash, self._bench.sources)).root.exists()
        is_library_bug = label_of(evidence) == "upstream_bug" and not why_it_may_be_misuse(heard.crash, self._bench)
        return is_library_bug and not is_known

    def _check_coverage(self, draft: Draft, heard: Audition) -> None:
        if not heard.entered and self._desk.trials.measurement.seconds_left <= 0:
            raise RejectedError("there was no time left to measure it")
        if not heard.reaches(draft.target):
            raise RejectedError(f"it never reaches {draft.target} in the library's own source")
        if draft.crash and (before := self._desk.trials.taken_by.get(draft.parent or "")) is not None:
            if (heard.taken & before).sum() < KEPT_BY_A_FIX * before.sum():
                raise RejectedError("it ends the crash by giving up the code that the harness covered")
        elif heard.gained <= 0:
            raise RejectedError("it takes no branch that the other harnesses have not")

    def _adopt(self, draft: Draft, harness: Harness, source: str, heard: Audition) -> None:
        """Built again in its final place, since traces tell a harness's frames by their file."""
        path = self._folder.harnesses / Path(harness.source).name
        write_atomically(path, source.encode())
        harness.source, harness.status = str(path.relative_to(self._folder.root)), "ready"
        linked = link_fuzzer(self._folder, self._bench.build, harness, seconds=self._bench.seconds_left)
        if not linked.ok:
            raise RejectedError("there was no time left to build it")
        add_inputs(self._folder.corpus(harness.name), [heard.crashing_input] * (heard.crash is not None))
        self._desk.index.harnesses.append(harness)
        if draft.crash and (faulty := self._desk.harness(draft.parent)):
            drop(self._folder, faulty, f"{harness.name} corrects it")
        self._desk.save_index()
        self._desk.trials.taken |= heard.taken
        self._desk.improved = True

    def _clear_away(self, name: str) -> None:
        """Only its source stays, in work/proposals."""
        folder = self._folder
        shutil.rmtree(folder.corpus(name), ignore_errors=True)
        built = [folder.binary(name), *folder.binary(name, "coverage").parent.glob(f"{name}.*")]
        for path in (folder.dictionary(name), *folder.harnesses.glob(f"{name}.c*"), *built):
            path.unlink(missing_ok=True)


def ask_for_repair(desk: Desk, draft: Draft, source: str, errors: str, wave: int) -> None:
    briefing = desk.briefing
    desk.pose(
        Matter(question=question_id("repair", draft.repairs, draft.name), skill="repair_build", draft=draft, wave=wave),
        assignment=briefing.assignment(draft),
        errors=errors,
        harness=source,
        declarations=briefing.declarations([*draft.functions, *briefing.named_in(source)]),
    )


def ask_for_fix(desk: Desk, draft: Draft, source: str, trace: Trace, reason: str, wave: int = 0) -> None:
    briefing = desk.briefing
    desk.pose(
        Matter(question=question_id("fix", draft.repairs, draft.name), skill="fix_harness", draft=draft, wave=wave),
        assignment=briefing.assignment(draft),
        crash=briefing.crash(trace),
        findings=reason,
        harness=source,
        source=briefing.source_of(trace),
        declarations=briefing.declarations(briefing.named_in(source)),
    )


def new_name(desk: Desk, after: str) -> str:
    taken = {harness.name for harness in desk.index.harnesses}
    taken |= {matter.draft.name for matter in desk.ledger.matters if matter.draft}
    base = "model_" + question_id(after.removeprefix("model_")).replace("-", "_")[:80]
    return next(name for name in (base, *(f"{base}_{n}" for n in range(2, len(taken) + 3))) if name not in taken)


def _next_try(draft: Draft, error: str) -> Draft | None:
    """None once the repairs are spent, or the same error has come back."""
    if draft.repairs >= MAX_REPAIRS or error == draft.last_error:
        return None
    return draft.model_copy(update={"repairs": draft.repairs + 1, "last_error": error})


def _require_no(objection: str) -> None:
    if objection:
        raise RejectedError(objection)
