"""The Dockerfile's build steps, run outside a container, and what its last stage takes from them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support import ROOT, STAGES, of_kind, pod_of, render, run

DOCKERFILE = (ROOT / "deploy/Dockerfile").read_text()
# What distroless/cc holds of glibc and GCC. The builder is of the same Debian release, so their versions agree.
LIBRARIES = re.compile(r"(libc|libm|libgcc_s|ld-linux-[\w-]+)\.so\.\d")


def instruction(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    # The profile and features that the other tests were built with, so that nothing compiles again.
    steps = [step.replace("/out", str(out)) for step in instruction("RUN")]
    run("env", "CARGO_ARGS=--tests", "sh", "-ec", "\n".join(steps), cwd=ROOT)
    return out


def test_the_image_gets_six_programs_and_their_licences(built, tmp_path):
    for copy in instruction("COPY --from=build"):
        source, destination = copy.split()
        shutil.copytree(
            built / Path(source).relative_to("/out"), f"{tmp_path}{destination}"
        )
    programs = {path.name: path for path in (tmp_path / "usr/local/bin").iterdir()}
    assert set(programs) == {"tagmill", *(f"tagmill-{stage}" for stage in STAGES)}
    for name, path in programs.items():
        assert run(path, "--version", env={}).startswith(f"{name} ")
    licences = (
        tmp_path / "usr/local/share/doc/tagmill/THIRD-PARTY-LICENCES"
    ).read_text()
    assert re.search(r"======== tokio \S+: MIT\n\nMIT License", licences)


def test_the_programs_need_only_the_images_libraries(built):
    assert (
        "bookworm" in instruction("FROM")[0]
        and "distroless/cc-debian12" in instruction("FROM")[1]
    )
    for program in (built / "bin").iterdir():
        headers = run("objdump", "--private-headers", program)
        needed = re.findall(r"NEEDED +(\S+)", headers)
        assert needed and all(map(LIBRARIES.fullmatch, needed)), needed


def test_each_command_has_a_manual_page_and_completions(built):
    listed = (
        run(built / "bin/tagmill", "--help", env={})
        .split("Commands:")[1]
        .split("\n\n")[0]
    )
    commands = set(re.findall(r"^  (\w+)", listed, re.MULTILINE)) - {"help"}
    assert "annotate" in commands
    for command in commands:
        assert (
            ".SH SYNOPSIS"
            in (built / f"share/man/man1/tagmill-{command}.1").read_text()
        )
    assert (
        "--max-failed"
        in (built / "share/bash-completion/completions/tagmill").read_text()
    )


def test_the_build_context_holds_the_whole_workspace(tmp_path):
    for pattern in re.findall(
        r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE
    ):
        run("sh", "-c", f'cp -RP --parents {pattern} "$0"', tmp_path, cwd=ROOT)
    run("cargo", "tree", "--locked", "--workspace", cwd=tmp_path)
    assert "Builds the six programs" in subprocess.getoutput(
        f"{tmp_path}/scripts/release --help"
    )


def test_the_image_and_the_chart_agree_on_a_user_who_is_not_root():
    context = pod_of(of_kind(render("minimal"), "Deployment")["extract"])[
        "securityContext"
    ]
    assert (
        instruction("USER") == ["{runAsUser}:{runAsGroup}".format(**context)] != ["0:0"]
    )
