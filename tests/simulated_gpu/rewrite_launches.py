"""Runs a g++ command on a .cu file, with each kernel<<<blocks, threads>>> turned into a call."""

import re
import subprocess
import sys
from pathlib import Path

LINE_MARKER = re.compile(r"^# \d+ .*$", re.MULTILINE)
LAUNCH = re.compile(r"(?<![\w:])([\w:]+\s*(?:<[^<>;()]*>)?)\s*<<<([^;]*?)>>>")
CALL = r"simulated::Launch([](const auto&... values) { \1(values...); }, \2)"

command = sys.argv[1:]
output = Path(command[command.index("-o") + 1])
subprocess.run([*command, "-E"], check=True)
source = output.with_suffix(".ii")
source.write_text(LAUNCH.sub(CALL, LINE_MARKER.sub("", output.read_text())))
flags = [word for word in command if word.startswith(("-f", "-O", "-std", "-g"))]
subprocess.run([command[0], *flags, "-w", "-c", source, "-o", output], check=True)
