"""`python tracer.py SITE APP OUTPUT`: run an application, and list the functions under SITE that it enters."""

import inspect
import json
import runpy
import sys
import threading
from pathlib import Path

site, app, output = sys.argv[1:]
entered = {}  # whether each was entered other than for the import of a dependency


def is_importing(frame):
    while frame and not (frame.f_code.co_name == "<module>" and frame.f_code.co_filename.startswith(site)):
        frame = frame.f_back
    return frame is not None


def note(frame, event, _):
    code = frame.f_code
    is_function = code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.startswith("<")
    if event == "call" and is_function and code.co_filename.startswith(site):
        function = (code.co_filename[len(site) + 1 :], code.co_name, code.co_firstlineno)
        entered[function] = entered.get(function) or not is_importing(frame)


sys.path.insert(0, site)
threading.setprofile(note)
sys.setprofile(note)
runpy.run_path(app, run_name="__main__")
sys.setprofile(None)
Path(output).write_text(json.dumps(sorted([*function, is_used] for function, is_used in entered.items())))
