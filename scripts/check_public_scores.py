"""Score a binary on the labelled public sets, and fail if a score is worse than its recorded value.

Usage: check_public_scores.py BINARY DATA_DIRECTORY SCORES_FILE
"""

import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

Scores = dict[str, float]
# For every other measure, a higher value is better.
LOWER_IS_BETTER = {"wrong", "crashed"}


def measure_scores(binary: str, data_directory: Path, set_name: str) -> Scores:
    """Run the set's scorer, and parse the `name=value` pairs of its last line."""
    scorer = "pollock.py" if set_name.startswith("pollock") else "sheets.py"
    command = [sys.executable, data_directory / "check" / scorer, binary, data_directory / "public" / set_name]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return {name: float(value) for name, value in re.findall(r"(\w+)=([\d.]+)", output.splitlines()[-1])}


def list_regressions(set_name: str, expected: Scores, actual: Scores) -> list[str]:
    """Describe each measure of `expected` that `actual` does not reach."""
    regressions = []
    for name, limit in expected.items():
        is_worse = actual[name] > limit if name in LOWER_IS_BETTER else actual[name] < limit
        if is_worse:
            regressions.append(f"{set_name}: {name} is {actual[name]:g}, and the recorded value is {limit:g}")
    return regressions


def main() -> None:
    """Print each set's scores, and exit with the regressions, if any."""
    binary, data_directory, scores_file = sys.argv[1:]
    recorded: dict[str, Scores] = json.loads(Path(scores_file).read_text())
    with ThreadPoolExecutor() as executor:
        futures = {name: executor.submit(measure_scores, binary, Path(data_directory), name) for name in recorded}
    regressions = []
    for set_name, future in futures.items():
        actual = future.result()
        print(set_name, " ".join(f"{name}={value:g}" for name, value in actual.items()))
        regressions += list_regressions(set_name, recorded[set_name], actual)
    if regressions:
        sys.exit("\n".join(regressions))


if __name__ == "__main__":
    main()
