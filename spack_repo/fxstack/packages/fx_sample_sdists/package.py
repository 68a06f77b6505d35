from typing import Any

from spack_repo.fxstack.build_systems.directives import local_version, locked_files
from spack_repo.fxstack.build_systems.sdist import SdistPackage, compiled_depends_on
from spack_repo.fxstack.logic import sample_sdists, sdists, stacks

from spack.package import depends_on

_IMAGES = """
import io, PIL.Image
for kind in ("JPEG", "PNG"):
    file = io.BytesIO()
    PIL.Image.new("L", (16, 16), 200).save(file, kind)
    assert abs(PIL.Image.open(file).getpixel((8, 8)) - 200) < 3, kind
"""
_PLOT = """
import os
os.environ["MPLCONFIGDIR"] = os.getcwd()
import numpy
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
canvas = FigureCanvasAgg(Figure(figsize=(1, 1)))
canvas.figure.text(0.1, 0.5, "loss")
canvas.draw()
assert numpy.asarray(canvas.buffer_rgba()).min() < 128
import kiwisolver
solver, width = kiwisolver.Solver(), kiwisolver.Variable()
solver.addConstraint(2 * width == 6)
solver.updateVariables()
assert width.value() == 3
"""
_ANNOTATIONS = """
import lxml.etree, numpy, pycocotools.mask
assert lxml.etree.fromstring("<box><x>3</x></box>").xpath("number(x)") == 3
mask = numpy.asfortranarray(numpy.eye(5, dtype="uint8"))
assert pycocotools.mask.area(pycocotools.mask.encode(mask)) == 5
"""


class FxSampleSdists(SdistPackage):
    """What Mask R-CNN needs compiled: Pillow, Matplotlib, lxml and the COCO tools."""

    homepage = "https://packaging.python.org/en/latest/specifications/source-distribution-format"

    local_version({stack.name: "1" for stack in stacks.every() if stack.sdist("numpy")})
    locked_files(lambda entry: sdists.recipe(entry) == "fx-sample-sdists")

    depends_on("cxx", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("jpeg")
    depends_on("zlib-api")
    depends_on("freetype@:2.13.2")  # 2.13.3 changed the type of an outline's tags
    depends_on("libxml2@:2.11")  # 2.12 changed the error callbacks that lxml 4 declares
    depends_on("libxslt@:1.1.38 ~crypto")  # of the same age
    compiled_depends_on("fx-numpy")

    import_modules = ("PIL.Image", "lxml.objectify", "pycocotools.cocoeval")

    def install(self, spec: Any, prefix: Any) -> None:
        self.prepare_compiler()
        for name in filter(self.stack.sdist, sdists.FOR_SAMPLES):
            source = self.unpacked(name)
            sample_sdists.configure(name, source)
            self.compile_and_install(source, {"MAX_CONCURRENCY": str(self.jobs)})

    def test_images(self) -> None:
        """Write and read JPEG and PNG"""
        self.run_python(_IMAGES)

    def test_plot(self) -> None:
        """Draw text, and solve a layout"""
        self.run_python(_PLOT)

    def test_annotations(self) -> None:
        """Parse XML, and encode a COCO mask"""
        self.run_python(_ANNOTATIONS)
