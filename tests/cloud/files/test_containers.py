import gzip
import io
import zipfile

import h5py
import numpy as np
import pandas as pd
import pytest

from tests.cloud.files.logs import SAMPLES, home, net_wh, only, read
from wattsplit.core.errors import InputError
from wattsplit.files import limits

T, LOAD, _ = home(days=0.1)
CSV = pd.DataFrame({"timestamp": T, "power": LOAD}).to_csv(index=False).encode()


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(rows_xml):
    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    links = '<Relationships><Relationship Id="a" Type="' + office + '/{}" Target="{}"/></Relationships>'
    return zipped(
        {
            "_rels/.rels": links.format("officeDocument", "xl/workbook.xml"),
            "xl/workbook.xml": f'<workbook xmlns:r="{office}"><sheets><sheet name="Log" r:id="a"/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": links.format("worksheet", "worksheets/sheet1.xml"),
            "xl/styles.xml": '<styleSheet><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>',
            "xl/worksheets/sheet1.xml": f"<worksheet><sheetData>{rows_xml}</sheetData></worksheet>",
        }
    )


def words(*cells):
    return "<row>" + "".join(f'<c t="inlineStr"><is><t>{cell}</t></is></c>' for cell in cells) + "</row>"


PACKED = {
    "gzip": gzip.compress(CSV),
    "zip": zipped({"../a/log.csv.gz": gzip.compress(CSV), "README.txt": "Hello", "__MACOSX/._log": b"\0"}),
    "parquet": pd.DataFrame({"power": LOAD}, pd.to_datetime(T, unit="s", utc=True)).to_parquet(),
    "xlsx": workbook(
        words("My meter")
        + words("Time", "Power")
        + "".join(
            f'<row><c s="1"><v>{t / 86_400 + 25_569}</v></c><c><v>{w}</v></c></row>'
            for t, w in zip(T, LOAD, strict=True)
        )
    ),
}


@pytest.mark.parametrize("kind", PACKED)
def test_formats_are_told_by_content_even_on_standard_input(monkeypatch, kind):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(PACKED[kind])))
    grid = only(read("-"))
    np.testing.assert_array_equal(grid.t_ms, T * 1000)
    np.testing.assert_array_equal(grid.power_w, LOAD)


REFUSED = {
    "is empty": b"",
    "no rows of data": b"timestamp,power\n",
    "JSON": b'{"power": 3}',
    "cannot be unpacked": gzip.compress(CSV)[:-40],
    "inside one another": gzip.compress(gzip.compress(gzip.compress(CSV))),
    "times its size": zipped({"a.csv": bytes(40 << 20)}),
    "5,000 files": zipped({str(n): "" for n in range(5001)}),
    "500 columns": b"time" + b",a" * 600 + b"\n",
    "bytes in a line": CSV + b"1" * 300_000,
    "cells": workbook('<row r="1"><c r="A1"><v>1</v></c></row><row><c r="KA1000000"><v>1</v></c></row>'),
    "years": b"time,power\n" + b"".join(b"%d,%d\n" % (10**9 + n * 3 * 10**7, 300 + n % 2) for n in range(15)),
    "rows to fill": b"last_changed,power\n"
    + b"".join(b"%d,%d\n" % (10**9 + n + n // 19 * 10**8, 300 + n % 2) for n in range(20)),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_cause(tmp_path, message):
    (tmp_path / "log").write_bytes(REFUSED[message])
    with pytest.raises(InputError, match=message):
        read(tmp_path / "log")


def test_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", len(CSV) - 1)
    (tmp_path / "log").write_bytes(PACKED["gzip"])
    with pytest.raises(InputError, match="limit"):
        read(tmp_path / "log")


def test_hdf5_runs_no_pickle_and_follows_no_link(tmp_path):
    path, marker = tmp_path / "a.h5", tmp_path / "made"
    path.write_bytes((SAMPLES / "files/nilmtk_zlib.h5").read_bytes())
    with h5py.File(path, "r+") as file:
        file["building1"].attrs["metadata"] = np.bytes_(f"cos\nmkdir\n(V{marker}\ntR.".encode())
    assert net_wh(read(path)) == pytest.approx(158, abs=1)
    assert not marker.exists()
    with h5py.File(path, "r+") as file:
        file["building2"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "/")
    with pytest.raises(InputError, match="links"):
        read(path)


@pytest.mark.parametrize("name", ["home_assistant_history.csv", "kwh_counter.csv", "grafana_formatted.csv", *PACKED])
def test_a_damaged_file_is_read_or_refused_in_one_line(tmp_path, name):
    content, rng = PACKED.get(name) or (SAMPLES / "files" / name).read_bytes(), np.random.default_rng(3)
    outcomes = []
    for _ in range(25):
        damaged = np.frombuffer(content, np.uint8)[: rng.choice([rng.integers(1, 200), len(content)])].copy()
        damaged[rng.integers(0, len(damaged), 4)] = rng.integers(0, 128, 4)
        (tmp_path / "log").write_bytes(damaged.tobytes())
        try:
            outcomes.append((np.diff(read(tmp_path / "log").series[0].t_ms) > 0).all())
        except InputError as error:
            outcomes.append("\n" not in str(error))
    assert all(outcomes)
