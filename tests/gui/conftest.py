import os
import sys

import pytest


@pytest.fixture(scope="session", autouse=True)
def display(tmp_path_factory):
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        pytest.skip("needs a display: run scripts/test, or xvfb-run pytest")
    from qtpy.QtCore import QSettings

    QSettings.setPath(
        QSettings.Format.NativeFormat, QSettings.Scope.UserScope, str(tmp_path_factory.mktemp("settings"))
    )


@pytest.fixture
def viewer(qtbot):
    import napari

    made = napari.Viewer()
    made.window.resize(1366, 768)
    yield made
    made.close()


@pytest.fixture
def panel(viewer):
    def open_panel(name):
        dock, widget = viewer.window.add_plugin_dock_widget("napari-cddsa", name)
        dock.raise_()
        return widget

    return open_panel
