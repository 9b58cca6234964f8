"""Machine code is cached under a digest of its sources. A missed source would run stale code."""

import pytest

from henka_kernels.runtime.compiled import source_digest

IMPORTS = [
    "from henka_kernels.tools.helper import f",
    "from henka_kernels.tools import helper",
    "from henka_kernels.tools import (\n    other,\n    helper as h,\n)",
    "import henka_kernels.tools.helper",
    "from ..tools import helper",
    "from ..tools.helper import f",
    "from . import middle",
    "from .middle import f",
    "from henka_kernels import facade",
    "if True:\n    from henka_kernels.tools.helper import f",
]


@pytest.mark.parametrize("statement", IMPORTS)
def test_the_digest_follows_every_form_of_import_and_nothing_else(tmp_path, statement):
    def write(name, text):
        path = tmp_path / "henka_kernels" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return source_digest("henka_kernels.main.entry", tmp_path)

    write("facade/__init__.py", "from ..main.middle import f")
    write("main/middle.py", "from ..tools.helper import f\nfrom . import entry")
    write("tools/helper.py", "f = 1")
    before = write("main/entry.py", f"import numpy\n{statement}")
    assert write("tools/unused.py", "g = 2") == before
    assert write("tools/helper.py", "f = 2") != before
