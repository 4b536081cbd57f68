"""Reads the commands of a page of the manual, and runs them as a reader would. One that is not run is named."""

import contextlib
import io
import os
import re
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

from click.testing import CliRunner

from xlingual.errors import XlingualError
from xlingual.tools.cli import group

NOT_COMMANDS = ("toml", "text", "json")
NO_ENCODER = "the encoder cannot be fetched"
NO_INPUT = "their input comes from a command that was not run"

# What a command may need, by a pattern in it, and the program that shows it to be there.
TOOLKITS = {
    "HTK": (r"(^|\| *)H[A-Z][A-Za-z]+ |egs/htk/run", "HVite"),
    "Kaldi": (r"(^|\| *)(steps/|utils/|arpa2fst|[a-z]+(-[a-z]+)+ )|egs/kaldi/run", "gmm-compute-likes"),
}
KALDI_SCRIPTS = r"^(steps|utils)/|egs/kaldi/run"
# Commands that no test runs as typed, and why. All others are run.
NEVER = {
    r"^(pip install (?!\./egs/)|git clone )": "they change the installation",
    r"^(make |\.ci/run|\S*pytest)": "they run these tests",
    r"^python tests/fuzz/": "fuzzing takes minutes",
    r"^(python )?egs/(?!field/|htk/run|kaldi/run)": "they prepare or measure a corpus that is not in the repository",
    r"^dask |--scheduler ": "they need a cluster (tests/tools/test_cluster.py starts a local one)",
    r"^\$cmd ": "they need a queue (tests/tools/test_cluster.py uses run.pl)",
    r"latgen-faster-mapped": "they need a decoding graph of the reader's own",
    r"facebook/wav2vec2": "they need torch, and 360 MB more of weights",
    r"^mfa ": "they need the Montreal Forced Aligner",
}


class Command(NamedTuple):
    """A command of the shell, or a whole block of another language."""

    line: int
    language: str
    text: str

    def __str__(self):
        return f"line {self.line}: {self.text.splitlines()[0]}"


class FailedError(AssertionError):
    """A command ended badly."""


def commands_of(page):
    text = page.read_text(encoding="utf-8")
    fences = r"(?ms)^ *```(\w*)\n(.*?)^ *```"
    hidden = re.search(r"\n\n {4,}(xlingual|python|pip) .*", re.sub(fences, "", text))
    assert not hidden, f"{page.name}: put this in an sh block: {hidden[0].strip()}"
    for block in re.finditer(fences, text):
        language, code = block.groups()
        line = text.count("\n", 0, block.start(2)) + 1
        if language == "sh":
            yield from _shell_commands(code, line)
        elif language in ("python", "r"):
            yield Command(line, language, code)
        else:
            assert language in NOT_COMMANDS, f"{page.name}:{line}: a block must be of sh, python, r or {NOT_COMMANDS}"


def _shell_commands(code, first_line):
    lines = []
    for number, line in enumerate(code.splitlines(), first_line):
        if not lines and (not line.strip() or line.lstrip().startswith("#")):
            continue
        lines.append(line)
        text = "\n".join(lines)
        if not line.endswith("\\") and subprocess.run(["bash", "-nc", text], capture_output=True).returncode == 0:
            yield Command(number - len(lines) + 1, "sh", re.sub(r" *\\\n *|(?<=\|)\n *", " ", text).strip())
            lines = []
    assert not lines, f"not a whole command: {lines}"


def obstacle(command):
    """Why a command cannot be run here, or None."""
    if command.language == "r" and not shutil.which("Rscript"):
        return "R is not on the PATH"
    if command.language != "sh":
        return None
    for pattern, reason in NEVER.items():
        if re.search(pattern, command.text):
            return reason
    for name, (pattern, program) in TOOLKITS.items():
        if re.search(pattern, command.text) and not shutil.which(program):
            return f"{name} is not on the PATH"
    if re.search(KALDI_SCRIPTS, command.text) and not os.environ.get("KALDI_SCRIPTS"):
        return "KALDI_SCRIPTS does not name Kaldi's steps/ and utils/"
    return None


class Reader:
    """Follows a page in the working folder.

    A session runs its dearest commands once. `earlier` has the arguments of each, up to the name of its output,
    with a function that gives the folder that it wrote.
    """

    def __init__(self, earlier):
        self.earlier = earlier
        self.printed = {}  # by each command that ran
        self.missed = {}  # the reason for each that did not
        self.variables = ""
        self.namespace = {}

    def follow(self, command):
        reason = obstacle(command) or self._attempt(command)
        if reason:
            self.missed[command] = reason

    def output(self, pattern=""):
        """What the commands that match have printed."""
        return "".join(printed for command, printed in self.printed.items() if re.search(pattern, command.text))

    def could_not(self, pattern):
        return any(re.search(pattern, command.text) for command in self.missed)

    def account(self):
        lines = [f"ran {len(self.printed)} of {len(self.printed) + len(self.missed)} commands"]
        for reason in dict.fromkeys(self.missed.values()):
            lines.append(f"  not run, since {reason}:")
            lines += [f"    {command}" for command, own in self.missed.items() if own == reason]
        return "\n".join(lines)

    def _attempt(self, command):
        run = {"sh": self._shell, "python": self._python, "r": lambda code: _call("Rscript", "-e", code)}
        try:
            self.printed[command] = run[command.language](command.text)
        except (FailedError, XlingualError) as error:
            if "could not be fetched" in str(error):
                return NO_ENCODER
            if self._lacks_input(command, str(error)):
                return NO_INPUT
            raise FailedError(f"{command}\n{error}") from error
        return None

    def _lacks_input(self, command, message):
        """Whether the message is about an absent file that only commands that were not run have spoken of."""
        unmade = _names(missed.text for missed in self.missed) - _names(done.text for done in self.printed)
        absent = {name for name in unmade & _names([command.text]) if not Path(name).exists()}
        about = [line for line in message.splitlines() if "no such file" in line.lower()]
        about += re.findall(r"Error: (\S+): ", message)
        return bool(absent & _names(about))

    def _python(self, code):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(code, self.namespace)
        return printed.getvalue()

    def _shell(self, text):
        if re.fullmatch(r"\w+=\S*", text):
            self.variables += f"{text}\n"
            return ""
        if not text.startswith("xlingual ") or re.search("[|&;<>]", text.partition(" #")[0]):
            return self._bash(text)
        # A new process would spend most of its time on imports, so the shell only splits the words.
        arguments = self._bash(f"printf '%s\\0' {text}").split("\0")[1:-1]
        if output := self.earlier.get(" ".join(arguments[:-1])):
            shutil.copytree(output(), arguments[-1], dirs_exist_ok=True)
            return ""
        result = CliRunner().invoke(group, arguments, catch_exceptions=False)
        if result.exit_code:
            raise FailedError(result.output)
        return result.output

    def _bash(self, text):
        return _call("bash", "-euo", "pipefail", "-c", self.variables + text)


def _call(*arguments):
    done = subprocess.run(arguments, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    printed = (done.stdout + done.stderr).decode(errors="replace")
    if done.returncode:
        raise FailedError(printed)
    return printed


def _names(texts):
    """The words that may name a file, up to their first slash."""
    return {name for text in texts for name in re.findall(r"(?<![\w./-])[A-Za-z][\w.-]*", text)}
