"""Trying to cause a crash again through the public API, which is what would make it a real bug."""

from itertools import islice

from stage_runner.context import StageContext
from stage_runner.contracts.function import TrialOutput
from stage_runner.crashes.store import CrashFolder
from stage_runner.function import trials, verdicts
from stage_runner.function.journal import Journal
from stage_runner.function.workshop import SHORTEST_ATTEMPT, Workshop
from stage_runner.seeds.corpus import add_inputs, input_names, read_input
from stage_runner.seeds.dictionaries import add_words
from stage_runner.synthesis.program import decode

MAX_WITNESSES = 2
SHARE_OF_TRIAL = 0.3  # for each witness
SHORTEST_CONFIRMATION = 1.0  # CPU seconds. In much less, a fuzzer does not get through its seeds.
MAX_INPUTS, MAX_PREFIXES = 8, 24


def confirm(context: StageContext, journal: Journal) -> TrialOutput:
    output = TrialOutput()
    if journal.spec.setting == "excerpt":
        return output
    workshop = Workshop(context, journal)
    own, spent = workshop.context, (journal.spec.executions, journal.spec.fuzz_cpu_seconds)
    for witness in islice(workshop.witnesses(), MAX_WITNESSES):
        verdicts.triage(own, journal)  # its audition may have crashed already
        if not (crashes := verdicts.unconfirmed(own)) or context.seconds_left < SHORTEST_ATTEMPT:
            break
        _seed(own, witness.harness, [payload for crash in crashes for payload in _payloads(crash)])
        seconds = max(SHARE_OF_TRIAL * context.request.spec.trial_seconds, SHORTEST_CONFIRMATION)
        ran = trials.fuzz(own, journal, witness.harness, seconds, "Confirmation")
        journal.spec.executions += ran.executions
        journal.spec.fuzz_cpu_seconds += ran.fuzz_cpu_seconds
        verdicts.triage(own, journal)
        if not verdicts.unconfirmed(own):
            break
    output.executions, output.fuzz_cpu_seconds = (
        journal.spec.executions - spent[0],
        journal.spec.fuzz_cpu_seconds - spent[1],
    )
    return output


def _payloads(crash: CrashFolder) -> list[bytes]:
    inputs = (decode(read_input(crash.inputs, name) or b"").payload for name in input_names(crash.inputs))
    return sorted(set(inputs), key=len)[:MAX_INPUTS]


def _seed(context: StageContext, harness: str, payloads: list[bytes]) -> None:
    """A caller mostly hands on the rest of its input, after whatever it has read itself."""
    corpus = context.folder.corpus(harness)
    known = sorted({decode(read_input(corpus, name) or b"").payload for name in input_names(corpus)}, key=len)
    starts = {b"", *(each[:end] for each in known[:: len(known) // MAX_PREFIXES + 1] for end in (1, 2, 4, 8, None))}
    add_inputs(corpus, (start + payload for start in starts for payload in payloads[:MAX_INPUTS]))
    add_words(context.folder.dictionary(harness), payloads)
