"""The commands that build datasets and show them."""

import pandas as pd
from PIL import Image

from ..data.building import build_dataset, open_dataset
from ..data.manifest import export_manifest
from ..data.overview import Overview
from ..data.pictures import image_of, save_image
from ..errors import CilbenchError
from .arguments import AnyPath, Names, Overrides, as_path, as_paths, optional_path


def build(
    name: str, source: AnyPath | None = None, *, labels: Names = (), settings: Overrides = None
) -> pd.DataFrame:
    """Build the dataset `name` from `source`: APKs or images, an .npz file, or a table.

    `labels` are files of families, dates or sides. `settings` are build settings, such as
    `{"plan": "30+5"}`. Returns the samples per family, as `inspect` does.
    """
    dataset = build_dataset(name, optional_path(source), tuple(as_paths(labels)), settings or {})
    return Overview(dataset).families


def inspect(name: str) -> pd.DataFrame:
    """Count a built dataset's samples. Returns a row per family: in all, by split and by year."""
    return Overview(open_dataset(name)).families


def export(
    name: str,
    out: AnyPath | None = None,
    *,
    protocol: AnyPath | None = None,
    settings: Overrides = None,
) -> pd.DataFrame:
    """Write a dataset's manifest to a .csv file, or its sessions to an .npz file.

    The manifest has the id, family, date and split of every sample, which `build` restores when it
    gets the file as labels. It is returned too, and with no `out` it is only returned.

    The sessions are arrays for a method that runs outside cilbench: see `score`. `protocol` and
    `settings` choose them as they do for `run`. Returns each session's numbers of samples.
    """
    path = optional_path(out)
    if path and path.suffix.lower() == ".npz":
        from ..running.exporting import export_sessions
        from ..running.outside_streams import outside_setup, stream_of

        return export_sessions(stream_of(outside_setup(name, protocol, settings or {})), path)
    if path and path.suffix.lower() != ".csv":
        raise CilbenchError(
            f"{path} must end in .csv, for the manifest, or .npz, for the sessions."
        )
    if protocol or settings:
        raise CilbenchError(
            "A protocol or a setting has no effect on the manifest. For the sessions, give "
            "--out FILE.npz."
        )
    return export_manifest(open_dataset(name), path)


def image(file: AnyPath, out: AnyPath | None = None, *, full: bool = False) -> Image.Image:
    """The byte image of the APK `file`, as datasets hold it. It is also saved, if `out` is given.

    With `full`, the image is 256 pixels wide and is not resized.
    """
    picture = image_of(as_path(file), full)
    if out is not None:
        save_image(picture, as_path(out))
    return picture
