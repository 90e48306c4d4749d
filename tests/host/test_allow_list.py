"""The allow-list is complete and current, and its checker cannot be slipped past."""

import re
import subprocess

import pytest

from allow_list.allocators import ALLOCATORS, ALLOCATORS_OF, find_sites
from allow_list.check import problems
from allow_list.source import read_file, read_tree
from lab import paths

LIST = paths.ROOT / "docs/allow-list.md"


@pytest.fixture(scope="module")
def xen():
    return paths.built(paths.BUILD / "source/series/xen", "source")


def test_the_list_matches_the_series(xen):
    assert list(problems(xen, LIST)) == []


def test_stock_xens_secrets_are_not_allowed():
    found = "\n".join(problems(paths.base_source() / "xen", LIST))
    for function in ["xstate_alloc_save_area", "hvmemul_rep_movs", "map_vcpu_info", "alloc_vmcb"]:
        assert f" {function} gets global memory" in found


def test_every_call_that_the_compiler_emitted_is_found(xen):
    binary = paths.hypervisor_dir("debug") / "xen-syms"
    code = subprocess.check_output(["objdump", "-d", "--no-show-raw-insn", binary], text=True)
    branches = re.findall(r"^(\w+):\s+(?:call|jmp) +\w+ <(\w+)>$", code, re.MULTILINE)
    allocators = ALLOCATORS | ALLOCATORS_OF[paths.BASE]
    addresses = [address for address, target in branches if target in allocators]
    # With -f, the innermost function, however far it was inlined.
    names = subprocess.check_output(["addr2line", "-f", "-e", binary, *addresses], text=True)
    callers = {name.partition(".")[0] for name in names.splitlines()[::2]}

    assert len(callers) > 150
    found = {site.function for site in find_sites(list(read_tree(xen)))}
    # The compat layer compiles these two again, under other names.
    assert callers - found - allocators <= {"compat_platform_op", "efi_compat_runtime_call"}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("static inline void *f(void)\n{\n    return vmalloc(1);\n}", {"f"}),
        ("#define A(x) B(x)\n#define B(x) \\\n vmap(x, 1)\nvoid f(void) { A(0); }", {"f"}),
        ("#define A /* two\nlines */ vmalloc(1)\nvoid f(void) { A; }", {"f"}),
        ("void f(void) { void *(*get)(size_t) = vmalloc; }", {"f"}),
        ("void *(*get)(size_t) = vmalloc;", {"(file scope)"}),
        ("struct ops ops = { .get = vmalloc };", {"(file scope)"}),
        ('void __section("x") f(void (*g)(int)) { char c = \'}\'; vmalloc("}"); }', {"f"}),
        (
            "void f(void)\n{\n#if A\n if (a) {\n#else\n if (b) {\n#endif\n }\n}\n"
            "void g(void)\n{\n vmalloc(1);\n}",
            {"g"},
        ),
        ('void *vmalloc(size_t);\nvoid f(void) { /* vmalloc */ puts("vmalloc"); }', set()),
    ],
)
def test_disguises(source, expected):
    sites = find_sites(list(read_file("common/a.c", source)))
    assert {site.function for site in sites} == expected


LISTED = "| `common/a.c` | `f` | Counters |"


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([LISTED], None),
        ([], "common/a.c: f gets global memory from _xmalloc"),
        ([LISTED.replace("a.c", "b.c"), LISTED], "stale: common/b.c has no f()"),
        ([LISTED.replace("`f`", "`f`, `g`")], "stale: common/a.c has no g()"),
        ([LISTED.replace("Counters", "")], "the reason is missing"),
        ([LISTED, LISTED], "listed twice"),
        ([LISTED, "| `common/a.c` | f |"], "expected |"),
    ],
)
def test_verdict(tmp_path, rows, complaint):
    (tmp_path / "arch/x86").mkdir(parents=True)
    (tmp_path / "common").mkdir()
    allocators = "".join(f"void {name}(void) {{}}\n" for name in ALLOCATORS | ALLOCATORS_OF["4.14"])
    (tmp_path / "common/a.c").write_text(allocators + "int f() { _xmalloc(); }\nint g() {}\n")
    (tmp_path / "list.md").write_text("\n".join(rows))

    result = subprocess.run(
        ["/usr/bin/python3", "-m", "allow_list", tmp_path, tmp_path / "list.md"],
        cwd=paths.ROOT / "tools",
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == bool(complaint)
    assert (complaint or "") in result.stderr
