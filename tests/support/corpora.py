"""Small made-up corpora."""

import hashlib
import io
import zipfile

import numpy as np
import pandas as pd

from cilbench.data.dataset import Dataset


def family_table(sizes, features=8, seed=0):
    random = np.random.default_rng(seed)
    labels = np.repeat(range(len(sizes)), sizes)
    centres = random.normal(0, 3, (len(sizes), features))
    table = pd.DataFrame((centres[labels] + random.normal(size=(len(labels), features))).round(4))
    return table.add_prefix("f").assign(
        sha256=[hashlib.sha256(str(row).encode()).hexdigest() for row in range(len(labels))],
        family=[f"fam{label:02}" for label in labels],
    )


def dated_table():
    """Five families that first appear from 2010 to 2014, and then in every year."""
    table = family_table([100, 100, 60, 40, 10], features=3)
    debut = table["family"].map(
        dict(zip(sorted(set(table["family"])), [2010, 2010, 2011, 2013, 2014], strict=True))
    )
    return table.assign(year=debut + table.index % (2015 - debut))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def apk(seed):
    return zipped(
        {"AndroidManifest.xml": b"<m/>", "classes.dex": np.random.default_rng(seed).bytes(9000)}
    )


def write_files(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def apk_tree(root, sizes):
    files = {
        f"{family}/variety1/{number}.apk": apk([place, number])
        for place, (family, size) in enumerate(sizes.items())
        for number in range(size)
    }
    return write_files(root, files)


def samples_of(name):
    return Dataset.open(name).samples.set_index("id")
