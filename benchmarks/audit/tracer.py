"""`python tracer.py SITE APP OUTPUT`: run an application, and list the functions under SITE that it enters."""

import inspect
import json
import runpy
import sys
import threading
from pathlib import Path

site, app, output = sys.argv[1:]
entered = set()


def note(frame, event, _):
    code = frame.f_code
    is_function = code.co_flags & inspect.CO_OPTIMIZED and not code.co_name.startswith("<")
    if event == "call" and is_function and code.co_filename.startswith(site):
        entered.add((code.co_filename[len(site) + 1 :], code.co_name, code.co_firstlineno))


sys.path.insert(0, site)
threading.setprofile(note)
sys.setprofile(note)
runpy.run_path(app, run_name="__main__")
sys.setprofile(None)
Path(output).write_text(json.dumps(sorted(entered)))
