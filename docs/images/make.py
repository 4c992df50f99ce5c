"""Redraw the manual's pictures from the samples: xvfb-run -s '-screen 0 1366x768x24' python docs/images/make.py"""

from pathlib import Path

from qtpy.QtTest import QTest

from napari_cddsa.files.samples import retina_path
from napari_cddsa.gui.launch import open_window
from napari_cddsa.inference import figures

HERE = Path(__file__).parent


def photograph(widget, name):
    QTest.qWait(2000)
    widget.grab().save(str(HERE / name), quality=90)


panel = open_window("Segment")
panel.window().resize(1280, 700)
panel.open([retina_path()])
panel.segment()
while panel.busy:
    QTest.qWait(100)
photograph(panel.window(), "segment.jpg")
styles = panel.viewer.window.add_plugin_dock_widget("napari-cddsa", "Styles")[1]
while styles.preview.layer is None:
    QTest.qWait(100)
styles.gallery.draw()
styles.tabs.setCurrentIndex(1)
photograph(styles.map, "map.png")
work = styles.mixer.work
subject = figures.Subject(work.result)
figures.anatomy_figure(work.model, subject, styles.mixer.code).save(HERE / "channels.jpg", quality=90)
figures.gallery_figure(work.model, subject, styles.gallery.styles()).save(HERE / "gallery.jpg", quality=90)
panel.viewer.close()
