"""Replacing a file loses nothing, and shows nothing to others."""

import os
import stat

import pytest

from steepest.files import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs modes, links and /dev/fd")


@pytest.mark.parametrize("mode", [0o600, 0o640])
def test_a_draft_is_never_more_readable_than_the_file_that_it_replaces(mode, tmp_path):
    path = tmp_path / "model.json"
    path.touch(mode)
    if os.geteuid() == 0:
        os.chown(path, 1234, 4321)
    old = path.stat()
    with replacing(path) as file:
        draft = os.fstat(file.fileno())
    for new in (draft, path.stat()):
        assert (stat.S_IMODE(new.st_mode), new.st_uid, new.st_gid) == (mode, old.st_uid, old.st_gid)


@pytest.mark.parametrize("linked", [False, True])
def test_an_open_descriptor_is_written_where_it_stands(linked, tmp_path):
    log, link = tmp_path / "log", tmp_path / "link"
    log.write_text("earlier\n")
    with log.open("a") as stream:
        link.symlink_to(f"/dev/fd/{stream.fileno()}")
        with replacing(link if linked else link.readlink()) as file:
            file.write(b"later\n")
    assert log.read_text() == "earlier\nlater\n"


def test_a_loop_of_links_is_an_error_that_names_the_path(tmp_path):
    (tmp_path / "a").symlink_to("b")
    (tmp_path / "b").symlink_to("a")
    with pytest.raises(OSError, match=r"symbolic links.*/a"), replacing(tmp_path / "a"):
        pass
