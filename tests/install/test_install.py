"""Each way of getting ullm, tried outside the checkout as a user would."""

import os
import re
import shlex
import shutil
import subprocess

import pytest
from support.program import ROOT, Program

PROMPT = "It was"
HEADER_LICENCES = {"fmt.txt", "nlohmann-json.txt", "protozero.txt", "unicode.txt", "xxhash.txt"}
STATIC_LICENCES = {"glibc.txt", "gcc-runtime.txt", "LGPL-2.1.txt", "GPL-3.txt"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


class Build:
    """The build folder under test, as CMake has described it."""

    def __init__(self, ullm):
        self.folder = ullm.path.parents[1]
        files = [self.folder / "CMakeCache.txt", self.folder / "CPackConfig.cmake"]
        cache, cpack = (file.read_text() for file in files)
        cache = dict(re.findall(r"^(\w+):\w+=(.*)$", cache, re.MULTILINE))
        self.version = cache["CMAKE_PROJECT_VERSION"]
        self.toolchain = cache.get("CMAKE_TOOLCHAIN_FILE")
        self.has_library = cache["ULLM_PLATFORM"] == "posix"
        self.target = re.search(r'CPACK_SYSTEM_NAME "(.*)"', cpack)[1]
        self.link = {
            "ppc64": ["powerpc64-linux-gnu-gcc", "-static"],
            "ppc64le": ["powerpc64le-linux-gnu-gcc", "-static"],
            "ppc32": ["powerpc-linux-gnu-gcc", "-static"],
        }.get(self.target, ["cc"])


@pytest.fixture(scope="module")
def build(ullm):
    return Build(ullm)


@pytest.fixture(scope="module")
def tell(ullm):
    """The story that a given copy of the program tells from a given copy of the sample."""

    def tell(program, model):
        copy = Program(ullm.runner, program)
        return copy("run", model, "-i", PROMPT, "-t", 0, "--max-tokens", 40, cwd="/")

    return tell


@pytest.fixture(scope="module")
def story(tell, ullm, sample):
    story = tell(ullm.path, sample)
    assert len(story.split()) > 10
    return story


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """An installed tree that has since been moved."""
    if not build.has_library:
        pytest.skip("this build ships only as an archive")
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build.folder, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture
def check_programs(build, ullm, tell, story):
    def check(tree):
        assert tell(tree / "bin/ullm", tree / "share/ullm/sample.gguf") == story
        assert build.version in Program(ullm.runner, tree / "bin/ullm")("--version")
        assert "ullm_eswap" in Program(ullm.runner, tree / "bin/ullm_eswap")("--help")
        assert list(tree.glob("share/man/man1/ullm.1*"))

    return check


@pytest.fixture
def check_example(ullm, sample, story):
    def check(program):
        assert Program(ullm.runner, program)(sample, PROMPT) == story

    return check


def pkg_config(prefix, *arguments):
    [file] = prefix.rglob("ullm.pc")
    environment = {**os.environ, "PKG_CONFIG_PATH": file.parent}
    return shlex.split(run("pkg-config", *arguments, "ullm", env=environment))


def build_project(source, *options, folder=None):
    folder = folder or source / "build"
    run("cmake", "-S", source, "-B", folder, *options)
    run("cmake", "--build", folder, "--parallel", str(os.cpu_count()))
    return folder


def test_the_installed_programs_run(prefix, check_programs):
    check_programs(prefix)


def test_no_installed_file_names_where_it_came_from(prefix):
    files = [*prefix.rglob("*.cmake"), *prefix.rglob("*.pc")]
    assert len(files) >= 3
    for file in files:
        for place in (ROOT, prefix.parent):
            assert f"{place}/" not in file.read_text(), file


def test_a_c89_program_links_through_pkg_config(build, prefix, check_example, tmp_path):
    assert pkg_config(prefix, "--modversion") == [build.version]
    strict = ["-std=c89", "-pedantic", "-Wall", "-Wextra", "-Wstrict-prototypes", "-Werror"]
    flags = pkg_config(prefix, "--cflags", "--libs")
    run(*build.link, *strict, ROOT / "examples/story.c", *flags, "-o", tmp_path / "story")
    check_example(tmp_path / "story")


@pytest.mark.parametrize(
    "header", [pytest.param("current", marks=pytest.mark.slow_emulated), "released"]
)
def test_a_program_written_for_the_release_works(build, prefix, ullm, release, tmp_path, header):
    """With the released header, its structs have their old sizes, as in an old object file."""
    if header == "released":
        shutil.copytree(release / "ullm/api", tmp_path / "ullm")
    source, program = ROOT / "tests/compat/program.c", tmp_path / "program"
    flags = [f"-I{tmp_path}", *pkg_config(prefix, "--cflags", "--libs")]
    run(*build.link, "-std=c89", "-pedantic", "-Wall", "-Werror", source, *flags, "-o", program)
    output = Program(ullm.runner, program)(release / "sample/sample.gguf")
    assert output == source.with_suffix(".txt").read_text()


def test_a_c_project_finds_the_package(build, prefix, check_example, tmp_path):
    source = shutil.copytree(ROOT / "examples", tmp_path / "story")
    options = ["--toolchain", build.toolchain] if build.toolchain else []
    check_example(build_project(source, f"-DCMAKE_PREFIX_PATH={prefix}", *options) / "story")


@pytest.mark.slow_emulated
def test_the_chat_example_replies_as_the_program_does(build, prefix, ullm, quantised, tmp_path):
    flags = ["-std=c89", "-pedantic", "-Wall", "-Werror", *pkg_config(prefix, "--cflags", "--libs")]
    run(*build.link, ROOT / "examples/chat.c", *flags, "-o", tmp_path / "chat")
    lines = b"It was\nShe said\n"
    expected = ullm("chat", quantised, "-s", 5, "--max-tokens", 200, input=lines)
    assert Program(ullm.runner, tmp_path / "chat")(quantised, 5, input=lines) == expected
    assert len(expected.split()) > 10


def test_a_plug_in_exports_the_c_api_and_none_of_the_engine(build, prefix, tmp_path):
    if build.toolchain:
        pytest.skip("this build is for static programs")
    whole = ["-Wl,--whole-archive", *prefix.rglob("libullm.a"), "-Wl,--no-whole-archive"]
    flags = ["-shared", "-Wl,--no-undefined", *whole, *pkg_config(prefix, "--libs")]
    run("cc", *flags, "-o", tmp_path / "plugin.so")

    symbols = run("nm", "--dynamic", "--defined-only", tmp_path / "plugin.so")
    declared = re.findall(r"\b(ullm_\w+)\(", (prefix / "include/ullm/ullm.h").read_text())
    assert set(re.findall(r" T (\w+)", symbols)) == set(declared)


@pytest.mark.full
def test_fetch_content_builds_the_library_with_clang(build, check_example, tmp_path):
    if build.toolchain:
        pytest.skip("once, on the host, is enough")
    needs("git", "clang", "clang++")
    if not (ROOT / ".git").exists():
        pytest.skip("the source is not a git clone")
    shutil.copy(ROOT / "examples/story.c", tmp_path)
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.21)
        project(story LANGUAGES C)
        include(FetchContent)
        FetchContent_Declare(ullm GIT_REPOSITORY "{ROOT.as_uri()}"
                             GIT_TAG {run("git", "rev-parse", "HEAD", cwd=ROOT).strip()})
        FetchContent_MakeAvailable(ullm)
        add_executable(story story.c)
        target_link_libraries(story PRIVATE ullm::ullm)
    """)
    options = ["-DCMAKE_C_COMPILER=clang", "-DCMAKE_CXX_COMPILER=clang++", "-DULLM_WERROR=ON"]
    check_example(build_project(tmp_path, *options) / "story")


# A G5's owner builds with none of the presets' flags. This is as near as a cross compiler comes.
@pytest.mark.full
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_a_plain_build_for_the_g5_has_altivec(build, ullm, tell, story, sample, tmp_path, compiler):
    if build.target != "ppc64":
        pytest.skip("once, for the G5, is enough")
    triple = "powerpc64-linux-gnu"
    c, cxx = (f"{triple}-gcc", f"{triple}-g++") if compiler == "gcc" else ("clang", "clang++")
    needs(c, cxx)
    settings = {"SYSTEM_NAME": "Linux", "SYSTEM_PROCESSOR": "ppc64", "EXE_LINKER_FLAGS": "-static"}
    settings |= {"C_COMPILER": c, "C_COMPILER_TARGET": triple}
    settings |= {"CXX_COMPILER": cxx, "CXX_COMPILER_TARGET": triple}
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    program = build_project(ROOT, *options, folder=tmp_path) / "bin/ullm"
    assert re.search(r"^ok +altivec", Program(ullm.runner, program)("selftest"), re.MULTILINE)
    assert tell(program, sample) == story


def pack(build, folder, pattern):
    run("cpack", "--config", build.folder / "CPackConfig.cmake", "-B", folder)
    [package] = folder.glob(pattern)
    return package


def check_notices(tree, licences):
    documents = tree / "share/doc/ullm"
    assert {file.name for file in (documents / "licences").iterdir()} == licences
    notices = (documents / "copyright").read_text()
    assert set(re.findall(r"[\w.-]+\.txt", notices)) == licences
    return notices


def test_the_archive_unpacks_and_runs(build, check_programs, tmp_path):
    if not build.toolchain:
        pytest.skip("the host's package is a .deb")
    name = f"ullm-{build.version}-{build.target}"
    run("tar", "xzf", pack(build, tmp_path / "packed", f"{name}.tar.gz"), cwd=tmp_path)
    check_programs(tmp_path / name)
    notices = check_notices(tmp_path / name, HEADER_LICENCES | STATIC_LICENCES)
    assert re.search(r"libc6-dev-\w+-cross \d", notices)
    assert (tmp_path / name / "include/ullm/ullm.h").exists() == build.has_library


def test_the_deb_unpacks_and_runs(build, check_programs, tmp_path):
    if build.toolchain:
        pytest.skip("a cross build's package is an archive")
    needs("dpkg-deb", "dpkg-shlibdeps", "file")
    package = pack(build, tmp_path / "packed", f"ullm_{build.version}_*.deb")
    assert "libstdc++6" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    check_programs(tmp_path / "root/usr")
    check_notices(tmp_path / "root/usr", HEADER_LICENCES)
