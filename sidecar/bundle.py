"""Builds the relocatable runtime at /shelljob, from the interpreter that runs this file. The Dockerfile calls it.

The runtime brings its own loader and libraries, so it runs in an image with another libc, or none.
Of the standard library it holds only the modules in use, compiled.
"""
# ruff: noqa: E402

import sys

# psutil imports these for Popen, terminals and sockets, which we never ask it for. Empty, they spare each pod 0.5 MB.
EMPTY = ("subprocess", "glob", "base64")
sys.modules |= {name: type(sys)(name) for name in EMPTY}

# isort: off
import shelljob_sidecar.in_pod_command
import shelljob_sidecar.main
import shelljob_sidecar.output.secret_search
import shelljob_sidecar.stopping.signalling
import shelljob_sidecar.supervisor

# The standard library imports these on first use: the codecs.
import encodings.utf_16_be
import encodings.utf_8_sig  # noqa: F401

IN_USE = dict(sys.modules)  # before this file's own imports
for name in EMPTY:
    del sys.modules[name]

import py_compile
import re
import shutil
import subprocess
from pathlib import Path

from shelljob_sidecar.protocol import layout

LAUNCHER = Path(layout.PYTHON)
PYTHON = LAUNCHER.with_name("interpreter")
LIBRARIES = PYTHON.parents[1] / "lib"
MODULES = LIBRARIES / f"python{sys.version_info.major}.{sys.version_info.minor}"


def copy(source: str | Path, target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def copy_modules() -> list[Path]:
    """Returns the native ones."""
    native = []
    for name, module in IN_USE.items():
        if name == "__main__" or module.__name__ != name or not (file := getattr(module, "__file__", None)):
            continue
        source = Path(file)
        folder = MODULES.joinpath(*name.split(".")[: None if source.stem == "__init__" else -1])
        if source.suffix == ".so":
            native.append(copy(source, folder / source.name))
        else:
            py_compile.compile(file, str(folder / f"{source.stem}.pyc"), dfile=name, doraise=True, optimize=2)
    for name in EMPTY:
        (MODULES / f"{name}.py").touch()
    (MODULES / "lib-dynload").mkdir()  # the interpreter finds its prefix by this folder
    return native


def copy_libraries(binaries: list[Path]) -> None:
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    for library in set(re.findall(r"(/\S+) \(0x", listing)):
        copy(library, LIBRARIES / Path(library).name)
    loader = next(LIBRARIES.glob("ld-*"))
    # An RPATH, unlike a RUNPATH, outranks the image's LD_LIBRARY_PATH and holds for every library loaded.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", LIBRARIES, PYTHON], check=True)
    subprocess.run(["patchelf", "--set-interpreter", loader, PYTHON], check=True)
    # What the image preloads by this file is as foreign to our libc as what it preloads by LD_PRELOAD.
    loader.write_bytes(loader.read_bytes().replace(b"/etc/ld.so.preload", b"/dev/null/.preload"))


def build_launcher() -> None:
    names = [f'-DINTERPRETER="{PYTHON}"', f'-DHIDDEN="{layout.HIDDEN_FROM_LOADER}"']
    subprocess.run(
        ["gcc", "-static", "-Os", "-s", *names, "-o", LAUNCHER, Path(__file__).with_name("launch.c")], check=True
    )


def write_command(path: Path, module: str) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!{LAUNCHER} -ISXutf8\nfrom {module} import main\nmain()\n")
    path.chmod(0o755)


copy_libraries([copy(sys.executable, PYTHON), *copy_modules()])
build_launcher()
write_command(Path(layout.BIN, "shelljob"), shelljob_sidecar.in_pod_command.__name__)
write_command(Path(layout.SUPERVISOR), shelljob_sidecar.main.__name__)
for mount_point in (layout.INBOX, layout.STATE):
    Path(mount_point).mkdir()
