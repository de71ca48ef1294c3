"""The Python kernel: IPython's shell without Jupyter. Cells come on fd 0 and events leave on fd 3, as lines of JSON."""

import asyncio
import base64
import json
import os
import signal
import subprocess
import sys
import threading
import tokenize
import traceback
import warnings
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import NoReturn


class Deferred(ModuleType):
    """Stands in for a module, and imports it when it is first used."""

    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        if sys.modules.get(self.__name__) is self:
            return lambda *args, **kwargs: getattr(import_module(self.__name__), name)(*args, **kwargs)
        return getattr(import_module(self.__name__), name)


@contextmanager
def deferring(*names: str) -> Iterator[None]:
    """Gives stand-ins to the imports in the block. Later imports get the real modules."""
    stand_ins = {name: Deferred(name) for name in names if name not in sys.modules}
    sys.modules.update(stand_ins)
    yield
    for name in stand_ins:
        del sys.modules[name]


try:
    # A terminal, completion and colours are most of IPython's start-up, and a kernel needs none of them.
    with deferring(
        "IPython.terminal.embed",
        "pydoc",
        "pygments.formatters",
        "pygments.formatters.terminal256",
        "pygments.lexers",
        "pygments.styles",
        "stack_data",
        "urllib.request",
    ):
        import IPython.core.magics
        from IPython.core.async_helpers import get_asyncio_loop
        from IPython.core.compilerop import CachingCompiler
        from IPython.core.displayhook import DisplayHook
        from IPython.core.displaypub import DisplayPublisher
        from IPython.core.formatters import DisplayFormatter
        from IPython.core.interactiveshell import InteractiveShell
        from traitlets.config import Config
except ModuleNotFoundError as missing:
    sys.exit(f"Python code needs IPython, and this template has no {missing.name} module. Add python3-ipython to it.")

# IPython tokenizes each cell, so some syntax errors come from there.
OWN_FILES = (__file__, tokenize.__file__, os.path.dirname(IPython.__file__) + os.sep)


class Interrupts:
    """Turns SIGINT into KeyboardInterrupt, but only while armed."""

    armed = False
    missed = False
    awaiting: asyncio.Task | None = None

    def listen(self) -> None:
        signal.signal(signal.SIGINT, self._on_signal)

    @contextmanager
    def postponed(self) -> Iterator[None]:
        if not self.armed or threading.current_thread() is not threading.main_thread():
            yield
            return
        self.missed = self.armed = False
        try:
            yield
        finally:
            self.armed = True
        if self.missed:
            raise KeyboardInterrupt

    def _on_signal(self, *_: object) -> None:
        task = self.awaiting
        if not self.armed:
            self.missed = True
        elif task and not asyncio.current_task(task.get_loop()):
            # Between tasks, an exception would land in the event loop's own code and break it.
            task.get_loop().call_soon_threadsafe(task.cancel)
        else:
            raise KeyboardInterrupt


interrupts = Interrupts()
# Copies, because a copy is closed to child processes.
requests = open(os.dup(0), "rb")
events = open(os.dup(3), "wb")


def send(**event: object) -> None:
    line = f"{json.dumps(event)}\n".encode()
    with interrupts.postponed():
        events.write(line)
        events.flush()


def send_result(bundle: dict[str, object], *, main: bool) -> None:
    data = {mime: as_text(mime, value) for mime, value in bundle.items()}
    send(type="result", main=main, data={"text/plain": f"<{', '.join(data)}>", **data})


def as_text(mime: str, value: object) -> str:
    if mime.endswith("json"):
        # The round trip makes null of NaN and Infinity, which JSON does not have.
        return json.dumps(json.loads(json.dumps(value, default=str), parse_constant=lambda _: None))
    if not isinstance(value, bytes):
        return str(value)
    if mime.startswith("text/") or mime.endswith("xml"):
        return value.decode(errors="replace")
    return base64.b64encode(value).decode()


def send_error(error: BaseException) -> None:
    report = traceback.TracebackException.from_exception(error)
    hide_own_frames(report)
    send(type="error", name=type(error).__name__, value=str(report), traceback="".join(report.format()))


def hide_own_frames(report: traceback.TracebackException) -> None:
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(OWN_FILES)]
    for related in (report.__cause__, report.__context__, *(report.exceptions or ())):
        if related:
            hide_own_frames(related)


class LastValue(DisplayHook):
    def write_output_prompt(self) -> None:
        pass

    def write_format_data(self, format_dict: dict[str, object], md_dict: object = None) -> None:
        send_result(format_dict, main=True)


class Displays(DisplayPublisher):
    def publish(self, data: dict[str, object], *_: object, **__: object) -> None:
        send_result(data, main=False)

    def clear_output(self, wait: bool = False) -> None:
        pass


class Formatter(DisplayFormatter):
    gives_structures = False

    def format(self, obj: object, *args: object, **kwargs: object) -> tuple[dict[str, object], dict[str, object]]:
        bundle, metadata = super().format(obj, *args, **kwargs)
        if bundle and self.gives_structures:
            bundle = {**import_module("hutch_structures").structures_of(obj), **bundle}
        return bundle, metadata


class Compiler(CachingCompiler):
    def get_code_name(self, raw_code: str, transformed_code: str, number: int) -> str:
        return f"<cell {number}>"


class Shell(InteractiveShell):
    failure: BaseException | None = None

    def showtraceback(self, exc_tuple: tuple | None = None, *_: object, **__: object) -> None:
        self.failure = self._get_exc_info(exc_tuple)[1]

    def showsyntaxerror(self, *_: object, **__: object) -> None:
        self.showtraceback()

    def transform_cell(self, raw_cell: str) -> str:
        # IPython drops leading blank lines, which would shift every line number.
        blank_lines = raw_cell[: -len(raw_cell.lstrip())].count("\n")
        return "\n" * blank_lines + super().transform_cell(raw_cell)

    def system(self, cmd: str) -> None:
        # IPython's own version swallows an interrupt, and merges stderr into stdout.
        self.user_ns["_exit_code"] = subprocess.call(["bash", "-c", self.var_expand(cmd, depth=1)])

    def init_user_ns(self) -> None:
        super().init_user_ns()
        self.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)

    def init_display_formatter(self) -> None:
        self.display_formatter = Formatter(parent=self)
        self.configurables.append(self.display_formatter)

    def init_completer(self) -> None:
        pass

    def enable_gui(self, gui: str | None = None) -> None:
        pass


def run_async(cell: Coroutine[object, object, object]) -> object:
    """Runs a cell with a top-level await. An interrupt cancels it, or it would go on in the next such cell."""
    loop = get_asyncio_loop()
    try:
        with interrupts.postponed():
            interrupts.awaiting = loop.create_task(cell)
        return loop.run_until_complete(interrupts.awaiting)
    finally:
        task = interrupts.awaiting
        try:
            if task and task.cancel():
                loop.run_until_complete(task)
        finally:
            interrupts.awaiting = None
            if task and task.cancelling():
                raise KeyboardInterrupt from None


def reseed(_line: str) -> None:
    """A forked interpreter starts with the generators of its parent."""
    for name in ("random", "numpy.random"):
        if name in sys.modules:
            sys.modules[name].seed()
    if "_ssl" in sys.modules:
        sys.modules["_ssl"].RAND_add(os.urandom(32), 32.0)


def create_shell() -> Shell:
    shell = Shell.instance(
        config=Config(HistoryManager={"enabled": False}),
        colors="NoColor",
        compiler_class=Compiler,
        display_page=True,
        display_pub_class=Displays,
        displayhook_class=LastValue,
        loop_runner=run_async,
        separate_out2="",
    )
    warnings.filterwarnings("ignore", "To exit: use", module="IPython")
    warnings.filterwarnings("ignore", "coroutine 'InteractiveShell.run_cell_async' was never awaited")
    if "MPLBACKEND" not in os.environ:
        os.environ["MPLBACKEND"] = "module://matplotlib_inline.backend_inline"
        # It stays in os.environ for matplotlib, but is kept from child processes, which cannot show figures.
        os.unsetenv("MPLBACKEND")
    sys.argv = [""]
    shell.register_magic_function(reseed, magic_name="_hutch_reseed")
    sys.path.insert(0, "")
    return shell


def run(shell: Shell, request: bytes) -> BaseException | None:
    shell.failure = None
    try:
        try:
            interrupts.armed = True
            cell = json.loads(request)
            shell.display_formatter.gives_structures = cell.get("structures", False)
            shell.run_cell(cell["code"], store_history=True)
        finally:
            interrupts.armed = False
    except BaseException as error:
        return error
    finally:
        # The cell may have set a handler of its own.
        interrupts.listen()
    return shell.failure


def main() -> NoReturn:
    interrupts.listen()
    os.close(3)
    os.set_inheritable(4, False)
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    shell = create_shell()
    kernel = os.getpid()
    send(type="ready")
    for number, request in enumerate(requests, 1):
        shell.execution_count = number
        error = run(shell, request)
        # A child of os.fork() comes to the end of the cell too.
        if os.getpid() != kernel:
            os._exit(error is not None)
        if error is not None:
            send_error(error)
        send(type="done", id=json.loads(request)["id"])
    # A plain exit would wait for the user's threads.
    os._exit(0)


main()
