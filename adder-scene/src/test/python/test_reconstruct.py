"""`adder reconstruct` against the official code, Pillow, and other programs' readers."""

import io
import json
import os
import shutil
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import pytest

np = pytest.importorskip("numpy")
Image = pytest.importorskip("PIL.Image")
ImageCms = pytest.importorskip("PIL.ImageCms")
ImageOps = pytest.importorskip("PIL.ImageOps")
load_file = pytest.importorskip("safetensors.numpy").load_file
toy = pytest.importorskip("toy")

ROOT = Path(__file__).resolve().parents[4]
TRICKY_NAME = "<!--<script> é 1.JPG"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return toy.write_model(tmp_path_factory.mktemp("model") / "toy.safetensors")


def reconstruct(*words, status=0, **environment):
    command = [str(word) for word in [ROOT / "adder", "reconstruct", "--device", "cpu", *words]]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | environment)
    assert done.returncode == status, done.stderr
    assert "\tat " not in done.stderr
    return done.stderr


def raw(folder, *words):
    reconstruct(*words, "--raw", folder / "raw.safetensors")
    return load_file(folder / "raw.safetensors")


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def turned(orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    return exif


def needs(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


@pytest.fixture(scope="module")
def scene(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("my scene")
    photos = toy.write_photos(folder / "images", [(200, 150), (120, 160)])
    toy.picture(300, 190).save(photos / TRICKY_NAME, "JPEG", exif=turned(6))
    originals = {file: file.read_bytes() for file in photos.iterdir()}
    for _ in range(2):
        results = raw(
            folder,
            *sorted(originals),
            "-o",
            folder,
            "--model",
            model,
            "--size",
            112,
            "--points",
            9000,
        )
    assert all(file.read_bytes() == content for file, content in originals.items())
    assert len(list(photos.iterdir())) == 4
    return folder, results


@pytest.mark.parametrize("case", toy.CASES)
def test_results_are_the_official_codes(case, model, tmp_path):
    sizes, size, steps = toy.CASES[case]
    photos = toy.write_photos(tmp_path / "photos", sizes)
    actual = raw(tmp_path, photos, "--model", model, "--size", size, "--steps", steps)
    for key, expected in np.load(toy.HERE / "expected.npz").items():
        if key.startswith(case):
            assert distance(toy.sample(actual[key.split()[1]]), expected) < 1e-4, key


def test_a_model_of_the_true_shape_gives_the_reference_outputs(tmp_path):
    shared = ROOT.parent / "shared"
    golden = shared / "models/dvlt-golden"
    if not golden.exists():
        pytest.skip(f"{golden} is absent")
    model = tmp_path / "model.safetensors"
    subprocess.run([sys.executable, shared / "tools/dvlt_weights.py", model], check=True)
    actual = raw(tmp_path, golden / "views", "--model", tmp_path, "--size", 126)
    model.unlink()
    expected = load_file(golden / "golden.safetensors")
    assert max(distance(actual[name], expected[name]) for name in actual) < 1e-4


def test_every_kind_of_photo_is_read_as_pillow_reads_it(model, tmp_path):
    photo = toy.picture(42, 28)
    clear = Image.merge("RGBA", [*photo.split(), photo.convert("L")])
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("XYZ")).tobytes()
    kinds = [(photo, "jpg", {"exif": turned(orientation)}) for orientation in range(1, 9)]
    kinds += [(photo, "JPEG", {"progressive": True}), (photo, "jpg", {"icc_profile": profile})]
    kinds += [(photo.convert(mode), "jpg", {}) for mode in ("L", "CMYK")]
    kinds += [(clear.convert(mode), "PNG", {}) for mode in ("RGBA", "LA", "P", "L", "1")]
    kinds += [(photo, "png", {"exif": turned(8)}), (photo, "bmp", {})]
    kinds += [(photo, "webp", {"lossless": True, "exif": turned(6)})]
    kinds += [(clear, "webp", {"lossless": True}), (photo, "webp", {"quality": 95})]
    (folder := tmp_path / "photos").mkdir()
    expected = []
    for i, (image, extension, options) in enumerate(kinds):
        image.save(file := folder / f"img{i}.{extension}", **options)
        expected.append(ImageOps.exif_transpose(Image.open(file)).convert("RGB"))
    Image.fromarray(np.asarray(photo.convert("L")).astype(np.uint16) * 257).save(
        folder / "IMG99.png"
    )
    expected.append(photo.convert("L").convert("RGB"))
    for stray in "notes.txt", "._img1.jpg", "img1.MOV":
        (folder / stray).write_text("?")
    images = raw(tmp_path, folder, "--model", model, "--size", 42, "--steps", 1)["images"]
    errors = []
    for image, wanted in zip(images, expected, strict=True):
        left, top = (42 - wanted.width) // 2, (42 - wanted.height) // 2
        inside = image.transpose(1, 2, 0)[top : 42 - top, left : 42 - left]
        errors.append(round(float(np.abs(255 * inside - np.asarray(wanted)).mean()), 1))
    # Decoders of lossy WebP differ in how they spread colours over pixels.
    assert errors.pop(len(kinds) - 1) < 6
    assert max(errors) < 1, errors


def test_a_video_gives_two_views_a_second(model, tmp_path):
    video = tmp_path / "my: 100%d.MP4"
    source = ["-f", "lavfi", "-i", "testsrc=duration=3:size=96x64"]
    subprocess.run([needs("ffmpeg"), "-v", "error", *source, f"file:{video}"], check=True)
    assert raw(tmp_path, video, "--model", model, "--size", 42)["depth"].shape == (6, 28, 42)


def bomb():
    header = b"IHDR" + struct.pack(">IIBBBBB", 40_000, 40_000, 8, 2, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + struct.pack(">I", zlib.crc32(header))


def cut_short(kind):
    toy.picture(300, 200).save(file := io.BytesIO(), kind)
    return file.getvalue()[: file.tell() // 2]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.HEIC", b"\0\0\0\x18ftypheic\0\0\0\0mif1heic" + bytes(99), "Convert it to JPEG"),
        ("a.jpg", b"", "is damaged"),
        ("a.jpg", cut_short("JPEG"), "is damaged"),
        ("a.png", cut_short("PNG"), "is damaged"),
        ("a.webp", cut_short("WEBP"), "is damaged"),
        ("a.png", bomb(), "the limit is"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_photo_is_named_and_nothing_is_written(name, content, message, model, tmp_path):
    photos = toy.write_photos(tmp_path / "photos", [(40, 30)])
    (photos / name).write_bytes(content)
    error = reconstruct(photos, "-o", tmp_path / "out", "--model", model, "--size", 42, status=2)
    assert name in error and message in error
    assert not (tmp_path / "out").exists()


def test_the_guards_refuse_before_any_work(model, tmp_path):
    photos = toy.write_photos(tmp_path / "photos", [(40, 40)] * 30)
    (photos / "stray.txt").touch()
    words = [photos, "-o", tmp_path / "out"]
    error = reconstruct(*words, status=2, HF_HUB_CACHE=str(tmp_path), HF_HUB_OFFLINE="1")
    assert "non-commercial" in error and "--accept-license" in error and "stray.txt" in error
    limited = ["-o", tmp_path / "out", "--model", model, "--size", 140, "--max-memory", 40]
    fitting = int(reconstruct(photos, *limited, status=3).split("in which ")[1].split()[0])
    reconstruct(*sorted(photos.iterdir())[: fitting + 1], *limited, status=3)
    reconstruct(*sorted(photos.iterdir())[:fitting], *limited)
    assert "not a safetensors" in reconstruct(*words, "--model", photos / "0.png", status=2)
    (tmp_path / "points.ply").write_text("precious")
    assert "would be replaced" in reconstruct(photos, "-o", tmp_path, "--model", model, status=2)


def test_colmap_sees_each_pixels_point_in_the_original_photo(scene):
    folder, results = scene
    model = pytest.importorskip("pycolmap").Reconstruction(folder / "sparse/0")
    assert model.num_points3D() == 9000
    listed = json.loads((folder / "cameras.json").read_text())["cameras"]
    for i, entry in enumerate(listed):
        image = model.images[i + 1]
        photo = Image.open(folder / "images" / image.name)
        assert photo.size == (image.camera.width, image.camera.height)
        assert photo.getexif().get(0x112, 1) == 1
        assert list(image.camera.params) == [entry[key] for key in ("fx", "fy", "cx", "cy")]
        # Cropping and padding keep the middle where it is, but for an odd pixel.
        middle = image.project_point(results["points"][i, 56, 56].astype(float))
        assert middle == pytest.approx(np.array(photo.size) / 2, abs=max(photo.size) / 200)
        moved = image.project_point(results["points"][i, 56 + 14, 56 + 14].astype(float))
        assert moved - middle == pytest.approx([max(photo.size) / 8] * 2, rel=0.01)
        depth = np.load(folder / "depth" / f"{image.name}.npy")
        assert depth[len(depth) // 2, depth.shape[1] // 2] == results["depth"][i, 56, 56]
        assert Image.open(folder / "confidence" / f"{image.name}.png").size == depth.shape[::-1]


def test_the_cloud_is_the_confident_pixels_in_either_file(scene):
    folder, results = scene
    trimesh = pytest.importorskip("trimesh")
    cloud = trimesh.load(folder / "points.ply")
    places = {tuple(point): i for i, point in enumerate(results["points"].reshape(-1, 3).tolist())}
    pixels = [places[tuple(point)] for point in cloud.vertices.tolist()]
    colours = 255 * results["images"].transpose(0, 2, 3, 1).reshape(-1, 3)
    assert np.abs(cloud.colors[:, :3] - colours[pixels]).max() < 0.51
    inside = results["conf"].ravel()[colours.max(-1) > 1]
    assert results["conf"].ravel()[pixels].min() == pytest.approx(np.median(inside), rel=0.01)
    parts = trimesh.load(folder / "scene.glb").geometry.values()
    assert any(np.array_equal(part.vertices, cloud.vertices) for part in parts)


def test_the_gltf_validator_finds_nothing(scene):
    if subprocess.run([needs("node"), "-e", "require('gltf-validator')"]).returncode:
        pytest.skip("gltf-validator is not on NODE_PATH")
    script = """require('gltf-validator').validateBytes(new Uint8Array(fs.readFileSync(0)))
        .then(report => console.log(JSON.stringify(report.issues.messages)))"""
    glb = (scene[0] / "scene.glb").read_bytes()
    assert json.loads(subprocess.check_output(["node", "-e", script], input=glb)) == []


def test_the_viewer_draws_offline_and_answers_its_controls(scene):
    playwright = pytest.importorskip("playwright.sync_api")
    quiet = ["--disable-background-networking", "--disable-component-update"]
    with playwright.sync_playwright() as driver:
        arguments = [*quiet, "--enable-unsafe-swiftshader"]
        browser = driver.chromium.launch(executable_path=needs("chromium"), args=arguments)
        page = browser.new_page(offline=True, viewport={"width": 800, "height": 500})
        page.goto((scene[0] / "viewer.html").as_uri())

        def lit():
            shot = page.screenshot(clip={"x": 280, "y": 0, "width": 520, "height": 500})
            return np.asarray(Image.open(io.BytesIO(shot)).convert("L")) > 20

        playwright.expect(page.get_by_role("status")).to_contain_text("confident 50%")
        first = lit()
        page.get_by_label("Cameras").uncheck()
        assert 500 < (half := lit().sum()) < first.sum()
        page.get_by_label("Confidence cut").fill("98")
        assert (before := lit()).sum() < half / 2
        page.drag_and_drop("canvas", "canvas", target_position={"x": 500, "y": 300})
        assert (lit() != before).any()
        page.get_by_label("Look from").select_option(label=TRICKY_NAME)
        assert lit().any()
        browser.close()
