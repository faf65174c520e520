"""Builds images locally, since the sandbox reaches no registry. Pods get their programs from mounts."""

import hashlib
import io
import json
import tarfile
from collections.abc import Mapping
from pathlib import Path

from lab.programs import STATIC_BUSYBOX

PAUSE = "localhost/pause:1"
_USERS = b"root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"


def write_archive(path: Path, images: Mapping[str, Mapping[str, object]]) -> Path:
    """Write an archive as `docker save` does. `images` maps names to settings, such as `Entrypoint`."""
    files = {"busybox": STATIC_BUSYBOX.read_bytes(), "etc/passwd": _USERS}
    layer = _tar(files, links={name: f"usr/{name}" for name in ("bin", "lib", "lib64")})
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]}
    content, manifest = {"layer.tar": layer}, []
    for number, (name, settings) in enumerate(images.items()):
        config = {"architecture": "amd64", "os": "linux", "config": settings, "rootfs": rootfs}
        content[f"{number}.json"] = json.dumps(config).encode()
        manifest.append({"Config": f"{number}.json", "RepoTags": [name], "Layers": ["layer.tar"]})
    path.write_bytes(_tar(content | {"manifest.json": json.dumps(manifest).encode()}, links={}))
    return path


def _tar(files: Mapping[str, bytes], links: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            archive.addfile(entry, io.BytesIO(content))
        for name, target in links.items():
            entry = tarfile.TarInfo(name)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            archive.addfile(entry)
    return buffer.getvalue()
