"""No call was made on an object after one that may have failed."""

from stage_runner.contracts.ownership import RESULT
from stage_runner.crashes.proof.scene import Made, Scene
from stage_runner.synthesis import words
from stage_runner.synthesis.statuses import ZERO_FAILS, ZERO_SUCCEEDS
from stage_runner.synthesis.traces import Slot

GOES_WELL = words.Vocabulary("ok okay success succeeded true continue more eagain again")
GOES_BADLY = words.Vocabulary("error err invalid bad false", run_on="fail", unless="no none ok")
SAYS_NO_ERROR = words.Vocabulary("no none noerror noerr")


def went_on_in_doubt(scene: Scene) -> str:
    for at, earlier in enumerate(scene.made[: scene.at_fault]):
        if succeeded(scene, earlier) or not (earlier.traced.has_result or earlier.traced.escaped):
            continue
        for position, later in enumerate(scene.made[at + 1 : scene.at_fault + 1], at + 1):
            matters = position == scene.at_fault or scene.knowledge.effects_of(later.call).changes
            if matters and _slots(earlier) & _slots(later):
                return _doubt(earlier, later.call.name)
        if _slots(earlier) and (finisher := _finisher(scene)):
            return _doubt(earlier, finisher)
    return ""


def succeeded(scene: Scene, made: Made) -> bool | None:
    """None where nothing says what its result means."""
    call, traced = made
    if traced.escaped or not traced.returned:
        return False
    if RESULT in call.outputs and (traced.kept or traced.offered):
        return bool((traced.kept if call.result_type and traced.kept else traced.offered)[0])
    if not traced.has_result:
        return None if call.function.result.kind != "void" else True
    kind, result = call.function.result, traced.result
    if kind.kind == "bool" or any("bool" in alias.lower() for alias in kind.aliases):
        return bool(result)
    if kind.kind == "enum":
        named = _meaning([name for name, value in scene.api.enums.get(kind.name, {}).items() if value == result])
        return named if named is not None else result == 0 or None
    if result < 0:
        return False
    if ZERO_SUCCEEDS.search(call.function.doc):
        return result == 0
    if ZERO_FAILS.search(call.function.doc):
        return result != 0
    lengths = {len(value) for value in traced.values.values() if isinstance(value, bytes)}
    if "size_t" in kind.aliases and lengths and not call.has_role("buffer"):
        return result in lengths or None  # it says how much it took, and stops short at an error
    constants = [name for name in scene.returned_by(call) if scene.api.integers[name] == result]
    if (named := _meaning(constants)) is not None:
        return named
    if scene.knowledge.ownership.success == "positive":
        return result > 0
    is_a_count = "size_t" in kind.aliases or call.has_role("buffer") or call.name in words.COUNTS or result in lengths
    return result == 0 or is_a_count or None


def _meaning(names: list[str]) -> bool | None:
    good = any(name in GOES_WELL or (name in SAYS_NO_ERROR and "err" in name.lower()) for name in names)
    bad = any(name in GOES_BADLY for name in names)
    return good if good != bad else None


def _slots(made: Made) -> set[int]:
    values = [*made.traced.values.values(), *made.traced.kept]
    return {value.index for value in values if isinstance(value, Slot)}


def _finisher(scene: Scene) -> str:
    """The destructor at fault, if it may be one that finishes the work. One that frees is owed even after an error."""
    if scene.at_fault < len(scene.made) or scene.trace.freed:
        return ""
    names = [frame.function for frame in scene.trace.stack if frame.origin == "library"][-1:]
    return next((name for name in names if name in words.CLOSES and name not in words.FREES), "")


def _doubt(earlier: Made, later: str) -> str:
    how = "had thrown or jumped" if earlier.traced.escaped else f"had returned {earlier.traced.result}"
    return f"{later} was called after {earlier.call.name} {how}, and nothing shows that this means success."
