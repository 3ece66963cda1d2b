"""Builds /shelljob, the Python runtime that is mounted into each job's pod. The Dockerfile runs this file.

The runtime is a copy of the interpreter that runs this file. It brings its own loader and libraries, so it works in an
image with another libc, or none. It holds only the modules that are imported below, compiled. So a module that the
sidecar imports lazily must be imported here too, directly or through another module.
"""
# ruff: noqa: E402

import sys

# psutil imports these modules for Popen, terminals and sockets, which the supervisor never uses. Empty modules in their
# place save 0.5 MB in each pod.
STUBBED_MODULES = ("subprocess", "glob", "base64")
sys.modules |= {name: type(sys)(name) for name in STUBBED_MODULES}

# isort: off
import shelljob_sidecar.debugging.commands
import shelljob_sidecar.debugging.debug_pod
import shelljob_sidecar.debugging.debug_shell
import shelljob_sidecar.debugging.process_list  # with all of `looking`
import shelljob_sidecar.in_pod_command
import shelljob_sidecar.main
import shelljob_sidecar.output.listing
import shelljob_sidecar.output.secret_search
import shelljob_sidecar.protocol.shared_files
import shelljob_sidecar.stopping.signalling
import shelljob_sidecar.supervisor

# The standard library imports a codec only when it is first used.
import encodings.utf_16_be
import encodings.utf_8_sig  # noqa: F401

MODULES_IN_USE = dict(sys.modules)  # taken before this file imports its own tools
for name in STUBBED_MODULES:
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
    """Copies a file to the path `target`, making its folder if need be, and returns that path."""
    target.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(source, target))


def copy_modules() -> list[Path]:
    """Compiles or copies every module in use into the runtime, and returns the paths of the C extensions."""
    native = []
    for name, module in MODULES_IN_USE.items():
        file = getattr(module, "__file__", None)
        if name == "__main__" or module.__name__ != name or not file:
            continue
        source = Path(file)
        folder = MODULES.joinpath(*name.split(".")[: None if source.stem == "__init__" else -1])
        if source.suffix == ".so":
            native.append(copy(source, folder / source.name))
        else:
            py_compile.compile(file, str(folder / f"{source.stem}.pyc"), dfile=name, doraise=True, optimize=2)
    for name in STUBBED_MODULES:
        (MODULES / f"{name}.py").touch()
    (MODULES / "lib-dynload").mkdir()  # the interpreter finds its prefix by this folder
    return native


def copy_libraries(binaries: list[Path]) -> None:
    """Copies the loader and the shared libraries that the binaries need, and makes the interpreter use the copies."""
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    for library in set(re.findall(r"(/\S+) \(0x", listing)):
        copy(library, LIBRARIES / Path(library).name)
    loader = next(LIBRARIES.glob("ld-*"))
    # An RPATH, unlike a RUNPATH, outranks the image's LD_LIBRARY_PATH and holds for every library loaded.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", LIBRARIES, PYTHON], check=True)
    subprocess.run(["patchelf", "--set-interpreter", loader, PYTHON], check=True)
    # Hide /etc/ld.so.preload from the loader: the libraries that an image lists there are built for its own libc.
    loader.write_bytes(loader.read_bytes().replace(b"/etc/ld.so.preload", b"/dev/null/.preload"))


def build_launcher() -> None:
    """Compiles launch.c, the static program that hides the image's LD_* variables and then starts the interpreter."""
    macros = [f'-DINTERPRETER="{PYTHON}"', f'-DHIDDEN="{layout.HIDDEN_FROM_LOADER}"']
    subprocess.run(
        ["gcc", "-static", "-Os", "-s", *macros, "-o", LAUNCHER, Path(__file__).with_name("launch.c")], check=True
    )


def write_command(path: Path, module: str) -> None:
    """Writes an executable script at `path` that calls the module's `main` with the runtime's interpreter."""
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!{LAUNCHER} -ISXutf8\nfrom {module} import main\nmain()\n")
    path.chmod(0o755)


copy_libraries([copy(sys.executable, PYTHON), *copy_modules()])
build_launcher()
write_command(Path(layout.BIN, "shelljob"), shelljob_sidecar.in_pod_command.__name__)
write_command(Path(layout.SUPERVISOR), shelljob_sidecar.main.__name__)
for mount_point in (layout.INBOX, layout.STATE):
    Path(mount_point).mkdir()
