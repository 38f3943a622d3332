"""The input went in where the library means to take outside data, and did what no input is meant to."""

import re

from stage_runner.crashes.proof.guards import calls_in
from stage_runner.crashes.proof.scene import Scene
from stage_runner.crashes.syntax import Function, descendants, text_of
from stage_runner.synthesis import words
from stage_runner.synthesis.calls import Call
from stage_runner.toolchain.sources import language_of, list_files

READS_A_FORMAT = re.compile(r"(?i)\b(pars(e|es|ing)|decod(e|es|ing)|convert\w*|untrusted|user input)\b")
GETS_OUTSIDE_DATA = re.compile(r"\b(argv|optarg|fread|fgets|getline|getenv|recv|LLVMFuzzerTestOneInput)\b")
RUNS_PROGRAMS = words.Vocabulary("execute eval evaluate run step interpret match query", run_on="exec")
LIMITS = words.Vocabulary("limit limits maxsize maxmem budget timeout")
FATAL = words.Vocabulary("error fatal panic abort")


def takes_the_programmers_text(scene: Scene) -> str:
    """Bytes with a length, and files, are data. A bare string may be a format or a name that only programmers write."""
    for call in scene.distinct:
        is_bare = any(each.role == "text" and each.partner is None for each in call.arguments)
        if is_bare and not _says_it_reads(call) and not _is_given_outside_text(scene, call):
            return (
                f"Neither the name of {call.name}, its documentation nor the repository's own calls show that its "
                "string may come from outside the program."
            )
    return ""


def does_as_it_was_asked(scene: Scene) -> str:
    trace = scene.trace
    if trace.crash_type == "exit":
        return "The library calls exit on purpose, which may be how it reports this error."
    if trace.crash_type == "abort" and (hook := _error_hook(scene)):
        return f"The library may abort only because its caller set no error handler, such as {hook}."
    if trace.family not in ("timeout", "out-of-memory"):
        return ""
    if runner := next((call for call in scene.distinct if call.name in RUNS_PROGRAMS), None):
        return f"{runner.name} may run its input as a program, which is free to ask for time and memory."
    # One request for gigabytes, under the library's own default limits, is its doing all the same.
    names = (function.short_name for function in scene.api.functions if not trace.size)
    if limiter := next((name for name in names if name in LIMITS and name not in words.GETS), None):
        return f"The library may leave it to its caller to bound the work, with {limiter}."
    return ""


def _says_it_reads(call: Call) -> bool:
    is_named = call.name in words.DECODES or call.name in words.ENCODES or "to" in words.words_of(call.name)[:-1]
    return is_named or call.function.kind == "constructor" or READS_A_FORMAT.search(call.function.doc) is not None


def _is_given_outside_text(scene: Scene, call: Call) -> bool:
    """Some function of the repository that reads arguments or files passes it a variable of its own."""
    root = scene.case.bench.folder.source
    position = next(each.position for each in call.arguments if each.role == "text") - (call.function.kind == "method")
    for caller, site in calls_in([root / file for file in list_files(root) if language_of(file)], call.name):
        listed = site.child_by_field_name("arguments")
        passed = listed.named_children[position : position + 1] if listed else []
        names = {text_of(node) for each in passed for node in descendants(each) if node.type == "identifier"}
        if names & _variables(caller) and GETS_OUTSIDE_DATA.search(text_of(caller.node)):
            return True
    return False


def _variables(function: Function) -> set[str]:
    """Its parameters, and the locals that do not start as a literal."""
    declarations = (node for node in descendants(function.body) if node.type == "declaration")
    parts = (part for node in declarations if '"' not in text_of(node) for part in descendants(node))
    return {"optarg", *function.parameters, *(text_of(part) for part in parts if part.type == "identifier")}


def _error_hook(scene: Scene) -> str:
    if scene.api.uses_longjmp:
        return "a jump buffer"
    for function in scene.api.functions:
        for param in (each for each in function.params if each.type.points_to("function")):
            if param.name in FATAL or function.short_name in FATAL:
                return f"that of {function.short_name}"
    members = (member for record in scene.api.records.values() for member in record.fields)
    return next((f"`{each.name}`" for each in members if each.type.points_to("function") and each.name in FATAL), "")
