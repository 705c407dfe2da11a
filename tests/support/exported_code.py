"""Runs the output of ``ExplainerWidget.code``, and reads the figure that it draws."""

import re

import numpy as np


def run_exported_code(code, **available_variables):
    """Execute ``code`` with only the variables that its header lists, and return its namespace."""
    required_names = re.findall(r"^#   (\w+):", code, re.MULTILINE)
    namespace = {name: available_variables[name] for name in required_names}
    exec(code, namespace)
    return namespace


def extract_plotted_data(figure):
    """Return each Axes' title and everything drawn in data units, which excludes the histogram and the anchor line."""
    plotted_data = []
    for ax in figure.axes:
        arrays = [line.get_xydata() for line in ax.lines if line.get_transform() is ax.transData]
        for collection in ax.collections:
            if collection.get_offset_transform() is ax.transData:
                arrays.append(np.asarray(collection.get_offsets()))
            elif collection.get_transform() is ax.transData:
                arrays += [path.vertices for path in collection.get_paths()]
        arrays += [image.get_array() for image in ax.images if image.get_interpolation() != "bilinear"]
        arrays += [mesh.get_array() for mesh in ax.collections if mesh.get_rasterized() and len(figure.axes) == 2]
        plotted_data.append((ax.get_title("left"), sorted(np.round(array, 9).tobytes() for array in arrays)))
    return plotted_data
