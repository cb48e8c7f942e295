"""The instruments behind the manifest's list of passes, --trace-passes and --dump-ir."""

import re
import sys
import time
from pathlib import Path

from mcugen.errors import OutputError
from mcugen.ir import Graph
from mcugen.passes.pipeline import Instrument, Pass
from mcugen.passes.text import HEADING, change_text, graph_text

NO_CHANGE = "no change"


class History(Instrument):
    """Records what each pass changed. With `trace`, it also prints that and the time to standard error."""

    def __init__(self, trace: bool = False) -> None:
        self.entries: list[dict[str, str]] = []
        self._trace = trace

    def before(self, step: Pass, graph: Graph) -> None:
        self._graph, self._start = graph, time.perf_counter()

    def after(self, step: Pass, graph: Graph) -> None:
        seconds = time.perf_counter() - self._start
        change = change_text(self._graph, graph) or NO_CHANGE
        self.entries.append({"name": step.name, "change": change})
        if self._trace:
            print(f"{step.name:<26}{seconds * 1000:8.1f} ms  {change}", file=sys.stderr)


class Dump(Instrument):
    """Writes the imported graph, and the graph after each pass. Dumps of an earlier build go."""

    def __init__(self, folder: Path, imported: Graph) -> None:
        self._folder, self._count = folder, 0
        self._write("import", imported)

    def after(self, step: Pass, graph: Graph) -> None:
        self._write(re.sub(r"[^\w-]", "_", step.name), graph)

    def _write(self, name: str, graph: Graph) -> None:
        try:
            if not self._count:
                self._folder.mkdir(parents=True, exist_ok=True)
                for path in filter(_is_dump, self._folder.glob("[0-9][0-9]*-*.txt")):
                    path.unlink()
            (self._folder / f"{self._count:02}-{name}.txt").write_bytes(graph_text(graph).encode())
        except OSError as error:
            raise OutputError(f"cannot dump to {self._folder}: {error.strerror}. Choose another folder.") from None
        self._count += 1


def _is_dump(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(HEADING)) == HEADING.encode()
