"""Spark's answers: from a JVM of its own, or from the files that keep them."""

import json
import os
import select
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

HERE = Path(__file__).parent
KEPT = HERE / "answers"
# Stands for an answer that takes too much room or time. Such a case is left out.
TOO_LARGE = "TOO_LARGE"
PATIENCE_SECONDS = 120
SETTINGS = {
    "spark.master": "local[1]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.ansi.enabled": "false",
    # The rest only save time: compiling a query takes far longer than interpreting it for a few rows.
    "spark.sql.codegen.wholeStage": "false",
    "spark.sql.codegen.factoryMode": "NO_CODEGEN",
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.constraintPropagation.enabled": "false",
    "spark.sql.shuffle.partitions": "1",
    "spark.shuffle.compress": "false",
    "spark.broadcast.compress": "false",
    "spark.buffer.pageSize": "256k",
    "user.timezone": "UTC",
    "user.language": "en",
    "user.country": "US",
    "file.encoding": "UTF-8",
}
OPENED_PACKAGES = (
    "java.lang",
    "java.lang.invoke",
    "java.net",
    "java.nio",
    "java.util",
    "sun.nio.ch",
    "sun.util.calendar",
)


@dataclass(frozen=True)
class Answer:
    """An expression's type, value and cast to STRING; or a query's types and rows; or an error."""

    type: str = ""
    value: object = None
    text: str | None = None
    error: str | None = None
    message: str = ""

    def fields(self):
        if self.error:
            return ["error", self.error]
        shown = [self.type, spelt(self.value)]
        return shown if self.text == _usual_text(self.value) else [*shown, spelt(self.text)]

    @classmethod
    def of_fields(cls, kind, value, text=None):
        if kind == "error":
            return cls(error=value)
        return cls(kind, json.loads(value), json.loads(text) if text else _usual_text(json.loads(value)))

    def __str__(self):
        return "  ".join([*self.fields(), self.message[:200]]).strip()


def spelt(value):
    """Unlike ==, this tells 0.0 from -0.0 and 1 from true, and takes NaN for itself."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _usual_text(value):
    """The cast to STRING that the files leave out."""
    if isinstance(value, list):
        return None
    return value if value is None or isinstance(value, str) else spelt(value)


def _request(case):
    if case.is_query:
        return f"{case.zone}\t{case.sql}"
    # Over VALUES, Spark's optimizer computes the row itself, which is many times faster than a job.
    return f"{case.zone}\tSELECT {case.sql}" + ("" if case.columns or case.has_own_rows else " FROM VALUES (0) t(c0)")


def _answer(case, reply):
    if "error" in reply:
        return Answer(error=reply["error"], message=reply.get("message", ""))
    if case.is_query:
        rows = reply["rows"]
        return Answer(", ".join(reply["types"]), rows if case.template.ordered else sorted(rows, key=spelt))
    if len(reply["rows"]) != 1 or len(reply["types"]) != 1:
        raise ValueError(f"this gives other than one value, so write it as a query: {case.text}")
    return Answer(reply["types"][0], reply["rows"][0][0], reply["texts"][0][0])


class LiveSpark:
    """Spark without Hudi, from the jars of pyspark. It takes each case alone, so an error costs no other case."""

    def __init__(self, scratch):
        self.scratch, self.process = Path(scratch), None

    def _start(self):
        jars = Path(find_spec("pyspark").origin).with_name("jars")
        java = Path(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
        settings = SETTINGS | {"spark.local.dir": self.scratch}
        command = [java, "-Xmx2g", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:ReservedCodeCacheSize=256m"]
        command += [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in OPENED_PACKAGES]
        command += [f"-D{name}={value}" for name, value in settings.items()]
        command += ["-cp", jars / "*", HERE / "AnswerQueries.java"]
        with open(self.scratch / "spark.log", "ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                cwd=self.scratch,
                env=os.environ | {"SPARK_LOCAL_IP": "127.0.0.1"},
                encoding="utf-8",
            )

    def close(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None

    def reply(self, request):
        if not self.process:
            self._start()
        print(request, file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0]:
            self.close()
            raise TimeoutError(f"Spark did not answer {request}")
        if not (line := self.process.stdout.readline()):
            self.close()
            raise RuntimeError(f"Spark ended at {request}: see {self.scratch / 'spark.log'}")
        return line

    def replies(self, requests):
        return map(self.reply, requests)

    def answers(self, cases):
        """By the text of each case."""
        replies = self.replies([_request(case) for case in cases])
        return {case.text: _answer(case, json.loads(reply)) for case, reply in zip(cases, replies, strict=True)}

    def function_names(self):
        (reply,) = self.replies(["UTC\tSHOW FUNCTIONS"])
        return sorted(name for (name,) in json.loads(reply)["rows"])


def read_kept(file_name):
    """The lines of a file in `answers`, each as the fields that tabs part. A missing file has none."""
    file = KEPT / file_name
    lines = file.read_text(encoding="utf-8").split("\n") if file.exists() else []
    return [line.split("\t") for line in lines if line]


def write_kept(file_name, lines):
    (KEPT / file_name).write_text("".join("\t".join(fields) + "\n" for fields in sorted(lines)), encoding="utf-8")


def kept_answers(name):
    return {text: Answer.of_fields(*fields) for text, *fields in read_kept(f"{name}.tsv")}
