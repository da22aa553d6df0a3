"""Applies the numbered diffs to a copy of the source, and turns edits back into diffs."""

import filecmp
import re
import shutil
import tempfile
from pathlib import Path

from . import SourceError
from .add_layer import PROTO, with_shakeout_schema
from .commands import run
from .fetch import BUILT_FOLDERS

PATCHES = Path(__file__).resolve().parents[1] / "patches"
GIT = ("git", "-c", "user.name=patches", "-c", "user.email=", "-c", "commit.gpgsign=false")


def copy_with_schema(pristine: Path, tree: Path) -> None:
    for name in BUILT_FOLDERS:
        shutil.copytree(pristine / name, tree / name)
    (tree / PROTO).write_text(with_shakeout_schema((tree / PROTO).read_text()))


def apply(patch: Path, tree: Path) -> None:
    flags = ("-p1", "--batch", "--forward", "--fuzz=0", "--no-backup-if-mismatch")
    try:
        run("patch", *flags, "-i", patch, cwd=tree)
    except SourceError as error:
        raise SourceError(f"{patch.name} does not apply: {error}") from error


def copy_changed(source: Path, target: Path) -> None:
    """Leaves equal files untouched, so that the build recompiles only what changed."""
    for name in BUILT_FOLDERS:
        for path in (source / name).rglob("*"):
            twin = target / path.relative_to(source)
            if not path.is_file() or "__pycache__" in path.parts:
                continue
            if not twin.exists() or not filecmp.cmp(path, twin, shallow=False):
                twin.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, twin)


def patch_copy(pristine: Path, patched: Path) -> None:
    with tempfile.TemporaryDirectory() as staging:
        copy_with_schema(pristine, Path(staging))
        for patch in sorted(PATCHES.glob("*.patch")):
            apply(patch, Path(staging))
        copy_changed(Path(staging), patched)


def save_edits(pristine: Path, patched: Path, name: str, reason: str | None) -> None:
    """Folds the edits made in `patched` into the diff `name`, and rewrites the series."""
    reasons = {
        patch.stem: patch.read_text().partition("\n--- a/")[0].strip()
        for patch in sorted(PATCHES.glob("*.patch"))
    }
    is_new = name not in reasons
    if is_new and not reason:
        raise SourceError(f"{name} is a new patch: give its reason")
    reasons[name] = reason or reasons[name]
    order = sorted(reasons)
    with tempfile.TemporaryDirectory() as staging:
        tree = Path(staging)
        copy_with_schema(pristine, tree)
        run(*GIT, "init", "--quiet", cwd=tree)
        commit(tree, "pristine")
        for stem in order:
            if not (is_new and stem == name):
                apply(PATCHES / f"{stem}.patch", tree)
            commit(tree, stem)
        copy_changed(patched, tree)
        commit(tree, f"fixup! {name}")
        rebase = ("rebase", "--interactive", "--autosquash", f"HEAD~{len(order) + 1}")
        run(*GIT, "-c", "sequence.editor=true", *rebase, cwd=tree)
        for back, stem in enumerate(reversed(order)):
            ends = (f"HEAD~{back + 1}", f"HEAD~{back}")
            diff = run(*GIT, "diff-tree", "--patch", "--unified=2", *ends, cwd=tree)
            diff = re.sub(r"(?m)^(diff --git|index) .*\n", "", diff)
            (PATCHES / f"{stem}.patch").write_text(f"{reasons[stem]}\n\n{diff}")


def commit(tree: Path, subject: str) -> None:
    run(*GIT, "add", "--all", "--force", cwd=tree)
    run(*GIT, "commit", "--quiet", "--allow-empty", "--message", subject, cwd=tree)
