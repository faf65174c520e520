"""`python -m lab.image`: builds deploy/docker/Dockerfile with no registry or engine, and prints the archive.

Debian's Python stands in for the base image. It needs root, buildah and mmdebstrap.
"""

import fcntl
import hashlib
import json
import subprocess
import tempfile
from pathlib import Path

from lab.programs import UNPACKED, find
from lab.rig.sandbox import require_root

REPOSITORY, TAG = "localhost/rca-agent", "lab"
ROOT = Path(__file__).parents[1]
DOCKERFILE = ROOT / "deploy/docker/Dockerfile"
IGNORE = DOCKERFILE.with_suffix(".dockerignore")
CACHE = UNPACKED / "images"

# The release and the Python of the Dockerfile's own base.
_RELEASE = "trixie"
_PACKAGES = "base-files,base-passwd,coreutils,dash,libstdc++6,netbase,passwd,python3.13-venv,tzdata"
# Unpacking is much quicker than installing, but leaves the packages' scripts to us.
_BASE = """
FROM scratch
ADD debian.tar /
ENV PATH=/usr/local/bin:/usr/sbin:/usr/bin
RUN cp /usr/share/base-passwd/passwd.master /etc/passwd \\
    && cp /usr/share/base-passwd/group.master /etc/group \\
    && python3.13 -m venv /usr/local
"""
# Whatever its --root, buildah keeps a cache there.
_HIDE_CACHE = "mount -t tmpfs -o X-mount.mkdir tmpfs /var/lib/containers"


def archive() -> Path:
    """Return the path of the current checkout's image, building it only if the checkout has changed."""
    require_root()
    CACHE.mkdir(parents=True, exist_ok=True)
    path = CACHE / f"{fingerprint()}.tar"
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            # The newest stays, since a run of another checkout may be about to read it.
            for outdated in sorted(CACHE.glob("*.tar"), key=lambda each: each.stat().st_mtime)[:-1]:
                outdated.unlink()
            with tempfile.TemporaryDirectory(dir=CACHE) as folder:
                _build(Path(folder)).replace(path)
    return path


def fingerprint() -> str:
    """Hash this file, and every file that the ignore file lets into the build."""
    admitted = [ROOT / line[1:] for line in IGNORE.read_text().splitlines() if line.startswith("!")]
    digest = hashlib.sha256(Path(__file__).read_bytes())
    for path in sorted(path for top in admitted for path in (top, *top.rglob("*"))):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(f"{path.relative_to(ROOT)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:16]


def _build(folder: Path) -> Path:
    mmdebstrap, buildah = find("mmdebstrap"), find("buildah")
    base, result = folder / "base", folder / "image.tar"
    base.mkdir()
    _run(mmdebstrap, "--variant=extract", f"--include={_PACKAGES}", _RELEASE, base / "debian.tar")
    (base / "Dockerfile").write_text(_BASE)
    policy = folder / "policy.json"  # buildah wants one, though it pulls nothing
    policy.write_text(json.dumps({"default": [{"type": "insecureAcceptAnything"}]}))
    build = (
        *(buildah, "--root", folder / "store", "--runroot", folder / "run", "--storage-driver=overlay"),
        *("build", "--isolation=chroot", "--pull-never", "--format=docker", "--signature-policy", policy),
        "--volume=/etc/ssl/certs:/etc/ssl/certs:ro",  # pip trusts whom this machine trusts
    )
    _run(*build, "--tag=base", base)
    _run(
        *build,
        *("--from=base", "--file", DOCKERFILE, "--ignorefile", IGNORE),
        f"--tag=docker-archive:{result}:{REPOSITORY}:{TAG}",
        ROOT,
    )
    return result


def _run(*command: object) -> None:
    """Run a command in new namespaces, so that no mount or process outlives it."""
    confined = [find("unshare"), "--mount", "--pid", "--mount-proc", "--kill-child"]
    confined += ["sh", "-ec", f'{_HIDE_CACHE}; exec "$@"', "sh", *map(str, command)]
    done = subprocess.run(confined, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{done.stdout[-4000:]}")


if __name__ == "__main__":
    print(archive())
