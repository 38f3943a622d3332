"""A library with a flaw, and ways of losing track of a value."""

LIBRARY = {
    "lib/__init__.py": "from .core import *\nfrom .core import risky as exported_risky, sound as exported_sound\n",
    "lib/core.py": """
        def risky(text=""):
            return "FLAW"

        def sound(text=""):
            return "fine"

        class Base:
            def __init__(self, *given, **named):
                self.given = given
            def start(self):
                return self.step()
            def dispatch(self, kind):
                return getattr(self, "visit_" + kind)()
            def via_risky(self):
                return risky()
            def via_sound(self):
                return sound()
            @property
            def lazy_risky(self):
                return risky()
            @property
            def lazy_sound(self):
                return sound()

        class Of_risky(Base):
            def step(self):
                return risky()
            visit_leaf = __enter__ = __call__ = __iter__ = step
            def __getitem__(self, key):
                return risky()
            def __exit__(self, *_):
                pass
            @classmethod
            def build(cls):
                return cls()

        class Of_sound(Base):
            def step(self):
                return sound()
            visit_leaf = __enter__ = __call__ = __iter__ = step
            def __getitem__(self, key):
                return sound()
            def __exit__(self, *_):
                pass
            @classmethod
            def build(cls):
                return cls()

        def logged(function):
            def wrapper(*given, **named):
                return function(*given, **named)
            return wrapper

        @logged
        def wrapped_risky():
            return risky()

        @logged
        def wrapped_sound():
            return sound()

        def read(text, reader=None):
            if reader is None:
                reader = risky
            return reader(text)
    """,
}

# Each takes the value `v` somewhere and gets it back.
DETOURS = [
    "v = [v][0]",
    "w, _ = v, 1\nv = w",
    "_, *rest = 1, v\nv = rest[-1]",
    "v = {'k': v}.get('k')",
    "v = dict(k=v).popitem()[1]",
    "v = next(iter({v: 1}))",
    "v = [b for a, b in enumerate([v])].pop()",
    "v = (lambda *a, **k: k['x'])(x=v)",
    "v = (lambda *a: a[1])(*[0], v)",
    "v = max([v], key=id)",
    "v = collections.deque([v]).popleft()",
    "v = collections.namedtuple('P', 'x')(v).x",
    "v = types.SimpleNamespace(x=v).x",
    "v = copy.copy([v])[0]",
    "v = (lambda self, x: x).__get__(1)(v)",
    "class Box:\n    p = property(lambda self, kept=v: kept)\nv = Box.p.__get__(Box())",
    "v = functools.reduce(lambda a, b: b, [0, v])",
    "v = operator.itemgetter(0)([v])",
    "class Box:\n    pass\nb = Box()\nsetattr(b, 'x'.swapcase(), v)\nv = b.X",
    "class Box:\n    pass\nb = Box()\nb.__dict__.update(x=v)\nv = b.x",
    "class Box:\n    pass\nb = Box()\nb.x = v\nv = vars(b)['x']",
    "class Box:\n    pass\nb = Box()\nmax([b]).x = v\nv = b.x",
    "class Box(dict):\n    pass\nb = Box()\nb['x'] = v\nv = b['x']",
    "class Box:\n    def __getattr__(self, _, kept=v):\n        return kept\nv = Box().x",
    "try:\n    raise KeyError(v)\nexcept KeyError as e:\n    v = e.args[0]",
    "def g():\n    yield (yield)\nit = g()\nnext(it)\nv = it.send(v)",
    "async def c(x):\n    return x\nv = asyncio.run(c(v))",
    "with contextlib.nullcontext(v) as w:\n    v = w",
    "match [v]:\n    case [w]:\n        v = w",
    "l = []\nheapq.heappush(l, v)\nv = l[0]",
    "l = 'a'.split()\nl.append(v)\nv = l[1]",
    "d = json.loads('{}')\nd['k'] = v\nv = d['k']",
    "d = collections.defaultdict(list)\nd[1].append(v)\nv = d[1][0]",
    "os.kept = v\nv = os.kept",
    "v = list(itertools.chain.from_iterable([[v]]))[0]",
]
ENDINGS = [
    ("lib.risky", "{}()"),
    ("lib.Base()", "{}.via_risky()"),
    ("lib.Of_risky", "{}().start()"),
    ("lib", "{}.risky()"),
]
MODULES = "import asyncio, collections, contextlib, copy, functools, heapq, itertools, json, operator, os, types, lib\n"


def with_detours(detours, start, end):
    """Each detour is a function of its own, so that the value gets through only if it is followed or escapes."""
    lines = [MODULES]
    for number, detour in enumerate(detours):
        before, _, last = detour.rpartition("v = ")
        body = f"{before}return {last}".replace("\n", "\n    ")
        lines.append(f"def step{number}(v):\n    {body}\n")
        start = f"step{number}({start})"
    return "".join(lines) + end.format(start)
