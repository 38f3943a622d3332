"""What is known of the standard library without following its code."""

import collections
import importlib
import io
import re
import sys
import warnings
from functools import cache

from stage_runner.reachability.flow.values import Foreign


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


METACLASSES = _words("builtins.type abc.ABCMeta enum.EnumMeta enum.EnumType")
# Bases that neither hold values nor call a subclass's methods.
PASSIVE_BASES = _words("builtins.object abc.ABC typing.Generic typing.Protocol types.ModuleType")
# Modules whose classes call a subclass's special methods only.
PLAIN_BASES = _words("builtins abc collections enum typing types decimal datetime numbers weakref")

MADE = Foreign("types.new_class")  # the members that a class was given when it was made by a call
LOGGER = "logging.Logger"
LOGGING = re.compile(r"logging\.(Logger\.)?(debug|info|warn|warning|error|exception|critical|log|isEnabledFor)")

# These look at their arguments and let nothing out of them.
INSPECTING = _words("""
    builtins.issubclass builtins.callable builtins.id builtins.hasattr builtins.len builtins.hash
    builtins.bool builtins.int builtins.float builtins.ord builtins.abs builtins.round builtins.delattr builtins.any
    builtins.all warnings.warn warnings.filterwarnings warnings.simplefilter builtins.object contextlib.suppress
    inspect.getdoc inspect.getsourcefile inspect.getfile
    typing.TypeVar typing.NewType typing.ParamSpec time.time time.sleep
""")
GIVING_DATA = _words("""
    builtins.str builtins.bytes builtins.bytearray builtins.repr builtins.format builtins.chr builtins.hex builtins.dir
    builtins.range builtins.print builtins.ascii builtins.memoryview builtins.input json.loads json.dumps os.getenv
    inspect.getfullargspec inspect.getargspec sys.getfilesystemencoding sys.getdefaultencoding os.getcwd os.getpid
    os.environ.get os.listdir os.urandom os.fspath
""")
DATA_MODULES = _words(
    "base64 binascii string struct math unicodedata textwrap hashlib platform zlib os.path urllib.parse"
)
UNCHANGING = _words("""
    identity functools.update_wrapper contextlib.contextmanager contextlib.asynccontextmanager abc.abstractmethod
    functools.total_ordering functools.cache typing.overload typing.final typing.override typing.runtime_checkable
    typing.no_type_check enum.unique copy.copy copy.deepcopy weakref.proxy types.MappingProxyType types.coroutine
    asyncio.coroutine asyncio.run asyncio.wait_for asyncio.shield
    dataclasses.dataclass functools.lru_cache
""")
COLLECTING = _words("""
    builtins.list builtins.tuple builtins.set builtins.frozenset builtins.sorted builtins.reversed builtins.iter
    collections.deque itertools.chain itertools.islice itertools.cycle weakref.WeakSet
""")
MAPPINGS = _words("""
    builtins.dict collections.OrderedDict collections.defaultdict weakref.WeakKeyDictionary weakref.WeakValueDictionary
""")
IMPORTING = _words("builtins.__import__ importlib.import_module importlib.__import__ runpy.run_module")
RESOLVING = _words("pkgutil.resolve_name pydoc.locate")
# These import whatever their configuration names.
CONFIGURING = _words("logging.config.dictConfig logging.config.fileConfig importlib.util.module_from_spec")
TAKING_A_FACTORY = _words("create_server create_connection create_unix_server create_unix_connection")  # asyncio's
STARTING_PROGRAMS = re.compile(r"subprocess\.\w+|os\.(system|popen|exec\w+|spawn\w+)|asyncio\.create_subprocess_\w+")

# What the standard library calls on the objects that it is given.
PROTOCOL_METHODS = _words("""
    read readline readlines readinto read1 write writelines flush close seek tell fileno keys items values get run
    send throw cancel set_result set_exception add_done_callback connection_made connection_lost data_received
    eof_received datagram_received pause_writing resume_writing handle emit format filter default utcoffset dst tzname
    fromutc find_spec find_module load_module create_module exec_module makefile recv recv_into sendall acquire release
    get_full_url get_header has_header get_all info add_unredirected_header
""")
DATA_ATTRIBUTES = frozenset(
    name for kind in (str, bytes, bytearray, int, float, list, dict, set, re.Match, re.Pattern) for name in dir(kind)
)
# A call of one of these says nothing about the class of its receiver.
COMMON_ATTRIBUTES = (
    DATA_ATTRIBUTES
    | PROTOCOL_METHODS
    | {*dir(io.TextIOWrapper), *dir(collections.deque)}
    | _words("""
    debug info warning error exception critical log connect bind listen accept shutdown start stop wait put name value
    path open load loads dump dumps parse digest hexdigest execute commit result exists resolve data text type
""")
)
# Importing these does more than define things.
NEVER_IMPORTED = re.compile(r"antigravity|this|idlelib|test|turtle|tkinter|lib2to3|ensurepip|_|.*__main__")


def is_standard(module: str) -> bool:
    return module.partition(".")[0] in sys.stdlib_module_names


@cache
def hooks(base: Foreign) -> tuple[str, ...]:
    """The methods of a class of the standard library, which is the only code that the analysis ever imports."""
    module, _, name = base.name.rpartition(".")
    if (
        base.native
        or not is_standard(module)
        or NEVER_IMPORTED.match(module)
        or module.partition(".")[0] in PLAIN_BASES
    ):
        return ()
    try:
        with warnings.catch_warnings(action="ignore"):
            found = getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError):
        return ()
    return tuple(each for each in dir(found) if not each.startswith("__") and callable(getattr(found, each, None)))
