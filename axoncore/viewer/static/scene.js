// One polarized layer in three dimensions. The directions lie in the plane z = 0, activations
// stand above it, and the past hangs below it. The projection is orthographic.

import { degreesOf, largest, signed, svg } from "./dom.js";

const RADIUS = 196;
const CENTRE = [310, 250];
const TALLEST = 0.5;
const DEEPEST = 0.95;
const KNOB = 1.16;
const SLANTED = { yaw: -0.5, pitch: 0.5 };
const ABOVE = { yaw: 0, pitch: Math.PI / 2 };

const radiansOf = ([x, y]) => Math.atan2(y, x);
const around = (angle, z = 0, r = 1) => [r * Math.cos(angle), r * Math.sin(angle), z];

export const isRequest = (q, controller) =>
  Math.hypot(...q) > 0 && Math.hypot(...q) >= controller.dead_zone;

export class Scene {
  #element;
  #camera = { ...SLANTED };
  #shown;
  #drawing = svg("g");
  #knob = svg("g", { id: "knob" }, svg("circle", { r: 26 }), svg("circle", { r: 10 }));

  /** `onTurn` gets the degrees to which the knob is dragged. */
  constructor(element, onTurn) {
    this.#element = element;
    element.append(this.#drawing, this.#knob);
    element.addEventListener("pointerdown", (down) => {
      const turning = this.#knob.contains(down.target);
      const from = { ...this.#camera };
      element.setPointerCapture(down.pointerId);
      element.onpointermove = (move) => {
        if (turning) return onTurn(Math.round(this.#degreesAt(move)));
        const pitch = from.pitch + (move.clientY - down.clientY) / 200;
        this.#look({
          yaw: from.yaw + (move.clientX - down.clientX) / 150,
          pitch: Math.min(Math.max(pitch, 0.15), ABOVE.pitch),
        });
      };
    });
    element.addEventListener("lostpointercapture", () => (element.onpointermove = null));
    // A finger scrolls the page, unless it is on the knob.
    this.#knob.addEventListener("touchstart", (e) => e.preventDefault(), { passive: false });
  }

  lookFromAbove(above) {
    this.#look(above ? ABOVE : SLANTED);
  }

  /** `trail` holds this layer's polarization at each step, oldest first. */
  show(shown) {
    this.#shown = shown;
    const { directions, a, trail, controller, knob } = shown;
    const [now, tallest] = [trail.at(-1), largest(a, 1)];
    const spacing = Math.min(0.08, DEEPEST / Math.max(trail.length - 1, 1));
    const neurons = directions
      .map((d, index) => ({ index, angle: radiansOf(d), a: a[index] }))
      .sort((m, n) => this.#distance(n.angle) - this.#distance(m.angle));
    const width = Math.min(Math.max(220 / neurons.length, 1), 5);
    const pillars = neurons.map((neuron) => this.#pillar(neuron, tallest, width));
    const behind = neurons.filter(({ angle }) => this.#distance(angle) > 0).length;
    const arrows = [this.#arrow(now.p, "p")];
    if (controller) {
      const q = isRequest(now.q, controller) ? "q" : "q silent";
      const length = Math.max(Math.hypot(...now.q), 1);
      arrows.unshift(this.#arrow(now.intrinsic, "intrinsic"));
      arrows.push(this.#arrow(now.q.map((x) => x / length), q));
    }
    const hand = (knob * Math.PI) / 180;
    this.#drawing.replaceChildren(
      ...this.#timeAxis(trail, spacing),
      ...this.#path(trail, spacing, controller),
      this.#ring(0, 1, "disc"), // which veils the part of the path that lies behind it
      ...(controller ? [this.#ring(0, Math.min(controller.dead_zone, 1), "dead-zone")] : []),
      ...neurons.map(({ angle }) => this.#line([[0, 0, 0], around(angle)], "spoke")),
      ...[0, 90, 180, -90].map((d) => this.#text(around((d * Math.PI) / 180, 0, 1.32), `${signed(d, 0)}°`)),
      ...pillars.slice(0, behind),
      this.#line([[0, 0, 0], around(hand, 0, KNOB)], "hand"),
      ...pillars.slice(behind),
      ...arrows,
    );
    this.#knob.setAttribute("transform", `translate(${this.#project(around(hand, 0, KNOB))})`);
  }

  #look(camera) {
    this.#camera = { ...camera };
    if (this.#shown) this.show(this.#shown);
  }

  #project([x, y, z]) {
    const { yaw, pitch } = this.#camera;
    const across = x * Math.cos(yaw) - y * Math.sin(yaw);
    const away = x * Math.sin(yaw) + y * Math.cos(yaw);
    const up = away * Math.sin(pitch) + (z + (DEEPEST - TALLEST) / 2) * Math.cos(pitch);
    return [CENTRE[0] + RADIUS * across, CENTRE[1] - RADIUS * up];
  }

  /** Positive on the far side. */
  #distance(angle) {
    return Math.sin(angle + this.#camera.yaw);
  }

  /** Of the point of the plane that is under the pointer. */
  #degreesAt({ clientX, clientY }) {
    const at = new DOMPoint(clientX, clientY).matrixTransform(this.#element.getScreenCTM().inverse());
    const [x, y] = this.#project([0, 0, 0]);
    const { yaw, pitch } = this.#camera;
    return degreesOf(around(Math.atan2((y - at.y) / Math.sin(pitch), at.x - x) - yaw));
  }

  #line(points, kind, more = {}) {
    const projected = points.map((point) => this.#project(point).map((x) => x.toFixed(1)));
    return svg("polyline", { points: projected.join(" "), class: kind, ...more });
  }

  #dot(point, r, kind) {
    const [cx, cy] = this.#project(point);
    return svg("circle", { cx, cy, r, class: `dot ${kind}` });
  }

  #text(point, text, kind = "") {
    const [x, y] = this.#project(point);
    return svg("text", { x, y: Math.min(Math.max(y, 10), 2 * CENTRE[1] - 10), class: kind }, text);
  }

  #ring(z, r, kind) {
    const [cx, cy] = this.#project([0, 0, z]);
    const rx = r * RADIUS;
    return svg("ellipse", { cx, cy, rx, ry: rx * Math.sin(this.#camera.pitch), class: kind });
  }

  /** The short way round the cylinder. */
  #arc(from, to, fromZ, toZ, kind) {
    const start = radiansOf(from);
    const sweep = radiansOf(around(radiansOf(to) - start));
    const count = Math.ceil(Math.abs(sweep) / 0.08) + 1;
    const points = Array.from({ length: count + 1 }, (_, k) =>
      around(start + (sweep * k) / count, fromZ + ((toZ - fromZ) * k) / count),
    );
    return this.#line(points, kind);
  }

  #pillar({ index, angle, a }, tallest, width) {
    const top = around(angle, (TALLEST * Math.abs(a)) / tallest);
    const kind = a === 0 ? "idle" : a < 0 ? "negative" : "positive";
    const about = `Neuron ${index}: ${signed(degreesOf(around(angle)), 0)}°, a = ${signed(a, 3)}`;
    // From above a pillar has no height, so its head grows too.
    const head = width * (0.5 + (Math.abs(a) / tallest) * Math.sin(this.#camera.pitch) ** 2 * 1.2);
    return svg(
      "g",
      { class: "neuron", opacity: 0.8 - 0.2 * this.#distance(angle) * Math.cos(this.#camera.pitch) },
      svg("title", {}, about),
      this.#line([around(angle), top], kind, { "stroke-width": width * 0.7 }),
      this.#dot(top, head, kind),
    );
  }

  #arrow([x, y], kind) {
    const [tail, tip] = [this.#project([0, 0, 0]), this.#project([x, y, 0])];
    const [dx, dy] = [tip[0] - tail[0], tip[1] - tail[1]];
    const length = Math.hypot(dx, dy);
    const head = Math.min(15, length);
    return svg(
      "g",
      { class: `arrow ${kind}`, transform: `translate(${tail}) rotate(${degreesOf([dx, dy])})` },
      svg("line", { x2: length - head }),
      svg("path", { d: `M${length},0 l${-head},${0.42 * head} v${-0.84 * head} z` }),
    );
  }

  #timeAxis(trail, spacing) {
    const upright = this.#camera.pitch < 1.25;
    const every = Math.ceil(0.24 / spacing);
    const side = (z, r) => around(Math.PI - this.#camera.yaw, z, r);
    const marks = [];
    for (let back = every; back * spacing <= DEEPEST + 0.02; back += every) {
      marks.push(this.#ring(-back * spacing, 1, "level"));
      const step = trail.at(-1 - back)?.step;
      if (upright && step !== undefined) {
        marks.push(this.#text(side(-back * spacing, 1.05), `step ${step}`, "step"));
      }
    }
    return marks;
  }

  #path(trail, spacing, controller) {
    const size = trail.length > 60 ? 1.5 : 3.2;
    return trail.flatMap((moment, index) => {
      const z = (index + 1 - trail.length) * spacing;
      const parts = [];
      if (index) {
        const [before, below] = [trail[index - 1].p, z - spacing];
        if (moment.turned) parts.push(this.#arc(before, moment.entered, below, below, "hand jump"));
        parts.push(this.#arc(moment.entered, moment.p, below, z, "path p"));
      }
      if (controller && isRequest(moment.q, controller)) {
        parts.push(this.#dot(around(radiansOf(moment.intrinsic), z), size, "intrinsic"));
        parts.push(this.#dot(around(radiansOf(moment.q), z), size, "q"));
      }
      return [...parts, this.#dot(around(radiansOf(moment.p), z), size, "p")];
    });
  }
}
