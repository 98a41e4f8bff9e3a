"""Runs the manual's commands as they are written, on an installed tree. Runs in the build's folder.

usage: commands.py PREFIX [--slow | --builds | PAGE...]

A page's blocks run in order, in one shell and an empty folder. That folder has links to the
checkout's, and the stand-ins of files/ for what a reader would bring. An emulator stands for the GPU.
With --builds, only the blocks that build Spillway run, in a fresh clone for each page.
Every other block of the tutorial must be an excerpt of its program, and every link must lead somewhere.
"""

import concurrent.futures
import os
import pathlib
import re
import shutil
import subprocess
import sys
import tempfile
import venv

SOURCE, BUILD = pathlib.Path(__file__).resolve().parents[2], pathlib.Path.cwd()
PAGES = [*SOURCE.glob("*.md"), *SOURCE.glob("docs/*.md")]
BLOCK = re.compile(r"^```(\S*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)

# Each of these starts a block that builds Spillway, or installs into a checkout.
BUILDS = (
    "./quickstart",
    "autoreconf -i",
    "pip install",
    "make -C build gpu-check",
    "scripts/install-wheels torch",
)

# These take minutes, or gigabytes, and run only with --slow.
SLOW = [
    "for file in workloads/",
    "spillway emulate --dry-run --memory 176M",
    "spillway emulate --memory 1G --granularity 64K",
    "spillway generate graph large",
    "import gzip",
    "import spillway\nfrom numba",
    "import spillway.spark",
]

# This prepares what a page takes from another.
PREPARATION = {
    "tables.md": "spillway generate table table.csv --rows 500\n"
    "spillway train gbdt table.csv --rounds 1 --model model.json",
}


def blocks_of(page, *languages):
    found = BLOCK.findall(page.read_text())
    return [(language, text) for language, text in found if language in languages]


def command_of(language, text):
    """A block of Python is a program of its own. It may use any framework, so it is a dry run."""
    if language == "sh":
        return text
    return f"cat >block.py <<'END'\n{text}END\nspillway emulate --dry-run -- python3 block.py"


def script_of(page, runs_slow):
    skipped = (*BUILDS, *([] if runs_slow else SLOW))
    blocks = blocks_of(page, "sh", "python")
    commands = [command_of(*block) for block in blocks if not block[1].startswith(skipped)]
    return "\n".join([PREPARATION.get(page.name, ""), *commands]) if commands else None


def run_script(page, script, folder, environment, launcher=()):
    """Returns a list of failures."""
    done = subprocess.run(
        [*launcher, "bash", "-euxo", "pipefail", "-c", script],
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(page.name, "failed" if done.returncode else "runs", flush=True)
    return [f"{page.name}:\n{done.stdout[-2500:]}"] if done.returncode else []


def run_page(page, script, scratch, environment):
    folder = shutil.copytree(SOURCE / "tests/docs/files", scratch / page.stem)
    (folder / "docs").mkdir()
    (folder / "build").symlink_to(BUILD)
    for name in "examples", "lib", "scripts", "tests", "workloads":
        (folder / name).symlink_to(SOURCE / name)
    gpu = ["spillway", "emulate", "--memory", "16G", "--"]
    return run_script(page, script, folder, environment, gpu)


def plain_environment():
    return {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("SPILLWAY_", "MAKEFLAGS"))
    }


def run_builds(page):
    """Each block starts at the top of the clone. What it installs goes in a home of its own."""
    builds = [f"(\n{text})" for _, text in blocks_of(page, "sh") if text.startswith(BUILDS)]
    if not builds:
        return []
    with tempfile.TemporaryDirectory() as home:
        subprocess.run(["git", "clone", "--quiet", SOURCE, f"{home}/spillway"], check=True)
        venv.create(f"{home}/venv", with_pip=True)
        path = f"{home}/venv/bin:{os.environ['PATH']}"
        environment = plain_environment() | {"HOME": home, "PATH": path}
        del environment["NVCC"]
        return run_script(page, "\n".join(builds), f"{home}/spillway", environment)


def install(scratch, prefix):
    """Returns the environment of a user who has installed everything."""
    environment = plain_environment()
    make = [environment["MAKE"], "--silent", "install", f"DESTDIR={scratch}/root"]
    subprocess.run(make, env=environment, check=True, capture_output=True)
    package = shutil.copytree(SOURCE / "python/spillway", scratch / "python/spillway")
    tree = (scratch / f"root{prefix}").rename(package / "native")
    (tree / "bin/python").symlink_to(sys.executable)
    nvcc = pathlib.Path(shutil.which(environment["NVCC"]))
    wheels = [BUILD / "wheels" / purpose for purpose in ("numba", "torch", "test", "spark")]

    # Numba finds its CUDA target through a .pth file.
    hook = f"import site\nsite.addsitedir({str(wheels[0])!r})\n"
    (package.parent / "sitecustomize.py").write_text(hook)
    return environment | {
        "PATH": f"{tree}/bin:{nvcc.parent}:{environment['PATH']}",
        "PYTHONPATH": ":".join(map(str, [package.parent, SOURCE / "workloads", *wheels])),
        "PYTHONDONTWRITEBYTECODE": "1",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPILLWAY_EMULATOR_PAGEABLE_ACCESS": "1",
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "OMPI_MCA_plm_rsh_agent": "",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_btl": "self,vader",
    }


def stale_keys():
    texts = [text for page in PAGES for _, text in blocks_of(page, "sh", "python")]
    return [
        f"no block starts with {key}"
        for key in (*BUILDS, *SLOW)
        if not any(text.startswith(key) for text in texts)
    ]


def false_excerpts():
    programs = "".join(path.read_text() for path in SOURCE.glob("examples/heat/*.cu"))
    return [
        f"the tutorial's programs lack:\n{text}"
        for _, text in blocks_of(SOURCE / "docs/tutorial.md", "c++")
        if "".join(text.split()) not in "".join(programs.split())
    ]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def dead_links():
    for page in PAGES:
        prose = re.sub(BLOCK, "", page.read_text())
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / name if name else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                yield f"{page.name} links to {name}#{anchor}, which does not exist"


def run_installed(prefix, names):
    runs_slow = names == ("--slow",)
    pages = [page for page in PAGES if page.name in names or not names or runs_slow]
    scripts = {page: script for page in pages if (script := script_of(page, runs_slow))}
    failures = []

    with tempfile.TemporaryDirectory() as name:
        scratch = pathlib.Path(name)
        environment = install(scratch, prefix)
        (scratch / "pages").mkdir()
        with concurrent.futures.ThreadPoolExecutor(os.cpu_count()) as pool:
            for found in pool.map(
                lambda page: run_page(page, scripts[page], scratch / "pages", environment), scripts
            ):
                failures += found
    return failures


def main(prefix, *names):
    failures = [*stale_keys(), *false_excerpts(), *dead_links()]
    if names == ("--builds",):
        failures += [failure for page in PAGES for failure in run_builds(page)]
    else:
        failures += run_installed(prefix, names)
    sys.exit("\n\n".join(failures) or 0)


if __name__ == "__main__":
    main(*sys.argv[1:])
