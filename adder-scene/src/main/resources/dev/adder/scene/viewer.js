import * as THREE from "three";
import { OrbitControls } from "three/orbit";

const byId = (id) => document.getElementById(id);
const scene = JSON.parse(byId("scene").textContent);

// The bytes are all positions, then all confidences, then four for each colour.
function readPoints() {
  const text = atob(byId("points").textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const count = bytes.length / 20;
  const confidences = new Float32Array(bytes.buffer, 12 * count, count);
  // With the surest first, the slider only changes how many are drawn.
  const order = new Uint32Array(count).map((_, i) => i);
  order.sort((a, b) => confidences[b] - confidences[a]);
  const colours = new THREE.InterleavedBuffer(bytes.subarray(16 * count), 4);
  return new THREE.BufferGeometry()
    .setAttribute(
      "position",
      new THREE.BufferAttribute(new Float32Array(bytes.buffer, 0, 3 * count), 3),
    )
    .setAttribute("color", new THREE.InterleavedBufferAttribute(colours, 3, 0, true))
    .setIndex(new THREE.BufferAttribute(order, 1));
}

const canvas = document.querySelector("canvas");
const renderer = new THREE.WebGLRenderer({ canvas });
// The photos' colours go to the screen as they are.
renderer.outputColorSpace = THREE.LinearSRGBColorSpace;
const points = new THREE.Points(
  readPoints(),
  new THREE.PointsMaterial({ vertexColors: true, sizeAttenuation: false }),
);
const frusta = new THREE.LineSegments(
  new THREE.BufferGeometry().setAttribute(
    "position",
    new THREE.Float32BufferAttribute(scene.frusta, 3),
  ),
  new THREE.LineBasicMaterial({ color: 0xffcc00 }),
);
const world = new THREE.Scene().add(points, frusta);
const radius = scene.radius || 1;
const centre = new THREE.Vector3(...scene.centre);
const camera = new THREE.PerspectiveCamera(50, 1, radius / 1000, radius * 1000);
const axis = (view, column) =>
  new THREE.Vector3().setFromMatrixColumn(new THREE.Matrix4().set(...view.toWorld), column);
camera.up.copy(axis(scene.views[0], 1).negate());
const controls = new OrbitControls(camera, canvas);
controls.listenToKeyEvents(canvas);

function draw() {
  const shown = Math.ceil(points.geometry.index.count * (1 - byId("cut").value / 100));
  points.geometry.setDrawRange(0, shown);
  points.material.size = Number(byId("size").value);
  frusta.visible = byId("cameras").checked;
  renderer.render(world, camera);
  byId("status").textContent =
    `The scene has ${scene.points.toLocaleString("en")} points. This preview draws ` +
    `${shown.toLocaleString("en")}, without the least confident ${byId("cut").value}%.`;
}

function zoom(event) {
  const factor = { "+": 0.8, "=": 0.8, "-": 1.25 }[event.key];
  if (!factor || event.ctrlKey || event.metaKey) return;
  camera.position.sub(controls.target).multiplyScalar(factor).add(controls.target);
  controls.update();
}

function resize() {
  renderer.setPixelRatio(devicePixelRatio);
  renderer.setSize(innerWidth, innerHeight, false);
  camera.aspect = innerWidth / innerHeight;
  camera.updateProjectionMatrix();
  draw();
}

function lookFrom(view) {
  const from = view ?? scene.views[0];
  const distance = axis(from, 3).distanceTo(centre);
  camera.fov = view?.degrees ?? 50;
  camera.position.copy(axis(from, 3));
  controls.target.copy(view ? axis(from, 3).addScaledVector(axis(from, 2), distance) : centre);
  if (!view)
    camera.position
      .addScaledVector(axis(from, 2), -1.5 * radius)
      .addScaledVector(camera.up, radius / 2);
  controls.update();
  resize();
}

byId("view").append(...scene.views.map((view, index) => new Option(view.name, index)));
byId("view").addEventListener("change", (event) => lookFrom(scene.views[event.target.value]));
byId("cut").value = scene.cut;
document.querySelector("form").addEventListener("input", draw);
controls.addEventListener("change", draw);
canvas.addEventListener("keydown", zoom);
addEventListener("resize", resize);
lookFrom();
canvas.focus();
