"""Gets the pinned Caffe source and verifies it."""

import hashlib
import os
import shutil
import tempfile
from pathlib import Path

from . import SourceError
from .commands import run

COMMIT = "99bd99795dcdf0b1d3086a8d67ab1782a8a08383"
REPOSITORY = "https://github.com/BVLC/caffe"
DEBIAN_SUITE = "bullseye"
DEBIAN_ARCHIVE = "http://archive.debian.org/debian"  # Where a suite goes at its end of life.
DEBIAN_TARBALL = "caffe_1.0.0+git20180821.99bd997.orig.tar.gz"
DEBIAN_SHA256 = "e0eb3f06794f7402c77b7dec8e8480273ee1a1bb192e9122b621a69d4147ad0c"
# What we compile or ship. One digest of it checks a tarball, a folder and a checkout alike.
BUILT_FOLDERS = ("include", "python", "src", "tools")
TREE_SHA256 = "657ffbd92ceb462340bed0d295dc8ced330fe56ac1deeee1556d6249d9d983f9"


def tree_digest(tree: Path) -> str:
    files = [path for name in BUILT_FOLDERS for path in (tree / name).rglob("*") if path.is_file()]
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(tree).as_posix() for path in files):
        digest.update(name.encode() + b"\0" + hashlib.sha256((tree / name).read_bytes()).digest())
    return digest.hexdigest()


def from_path(source: Path, work: Path) -> Path:
    tree = work / "tree"
    if source.is_dir():
        shutil.copytree(source, tree, symlinks=True, ignore=shutil.ignore_patterns(".git"))
        return tree
    if not source.exists():
        raise SourceError(f"{source} does not exist")
    tree.mkdir()
    run("tar", "--no-same-owner", "-xf", source, "-C", tree)
    entries = list(tree.iterdir())
    return entries[0] if len(entries) == 1 else tree


def from_mirror(work: Path) -> Path:
    fields = ("--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")
    mirrors = run("apt-get", "indextargets", *fields).split()
    if not mirrors:
        raise SourceError("apt knows no Debian mirror (has `apt-get update` been run?)")
    return from_debian(work, mirrors[0])


def from_archive(work: Path) -> Path:
    return from_debian(work, DEBIAN_ARCHIVE)


def from_debian(work: Path, mirror: str) -> Path:
    """Downloads Debian's source package with private lists, which leaves apt's state alone."""
    # The tarball's own hash is pinned, so the suite's signing key need not be installed.
    (work / "sources.list").write_text(f"deb-src [trusted=yes] {mirror} {DEBIAN_SUITE} main\n")
    (work / "lists/partial").mkdir(parents=True)
    options = [
        f"-oDir::Etc::SourceList={work / 'sources.list'}",
        "-oDir::Etc::SourceParts=/dev/null",
        f"-oDir::State::Lists={work / 'lists'}",
        f"-oDir::Cache={work / 'cache'}",
        "-oAcquire::Check-Valid-Until=false",  # An archived suite's index is never renewed.
    ]
    run("apt-get", *options, "update")
    run("apt-get", *options, "source", "--download-only", "caffe", cwd=work)
    tarball = work / DEBIAN_TARBALL
    if not tarball.exists() or hashlib.sha256(tarball.read_bytes()).hexdigest() != DEBIAN_SHA256:
        raise SourceError(f"{DEBIAN_TARBALL} from {mirror} is missing or has the wrong SHA-256")
    return from_path(tarball, work)


def from_git(work: Path, repository: str = REPOSITORY, commit: str = COMMIT) -> Path:
    tree = work / "checkout"
    run("git", "init", "--quiet", tree)
    run("git", "fetch", "--quiet", "--depth=1", repository, commit, cwd=tree)
    run("git", "-c", "core.autocrlf=false", "checkout", "--quiet", "FETCH_HEAD", cwd=tree)
    shutil.rmtree(tree / ".git")
    return tree


def download(work: Path) -> Path:
    failures = []
    ways = (("Debian's mirror", from_mirror), ("Debian's archive", from_archive), ("git", from_git))
    for way, get in ways:
        try:
            return get(Path(tempfile.mkdtemp(dir=work)))
        except SourceError as error:
            failures.append(f"  {way}: {error}")
    advice = f"Set CAFFE_SOURCE to a tarball or folder of BVLC Caffe at commit {COMMIT}."
    raise SourceError("\n".join(["could not get Caffe's source:", *failures, advice]))


def fetch(pristine: Path) -> None:
    """Leaves the verified source in `pristine`, unless it is there already."""
    if tree_digest(pristine) == TREE_SHA256:
        return
    pristine.parent.mkdir(parents=True, exist_ok=True)
    named = os.environ.get("CAFFE_SOURCE")
    with tempfile.TemporaryDirectory(dir=pristine.parent) as work:
        tree = from_path(Path(named), Path(work)) if named else download(Path(work))
        if tree_digest(tree) != TREE_SHA256:
            raise SourceError(
                f"{named or 'the download'} is not unmodified BVLC Caffe at commit {COMMIT}. "
                "To add Shakeout to a fork, use scripts/patch-caffe."
            )
        shutil.rmtree(pristine, ignore_errors=True)
        tree.rename(pristine)
