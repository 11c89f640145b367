// The flat figures: outputs, their history and each layer's activations.

import { amount, html, largest, signed, svg } from "./dom.js";

const MOST_CLASSES = 12;

/** The classes with the largest outputs, in the model's order. */
function leading(outputs) {
  const order = [...outputs.keys()].sort((i, j) => outputs[j] - outputs[i]);
  return order.slice(0, MOST_CLASSES).sort((i, j) => i - j);
}

/** A bar for each class, and a tick where it would end with no p turned. */
export function outputBars(labels, answer, unturned) {
  const outputs = answer?.outputs ?? labels.map(() => 0);
  const reach = 2 ** Math.ceil(Math.log2(largest([...outputs, ...(unturned?.outputs ?? [])], 1)));
  const at = (value) => 50 + 48 * (value / reach);
  const rows = leading(outputs).map((index) => {
    const value = outputs[index];
    const chosen = labels[index] === answer?.prediction ? "chosen" : "";
    const span = { x: `${at(Math.min(value, 0))}%`, width: `${at(Math.abs(value)) - 50}%` };
    const bar = svg("svg", {}, svg("rect", { ...span, y: 2, height: 12, rx: 2 }));
    const tick = (x, kind) => svg("line", { x1: `${x}%`, x2: `${x}%`, y2: 16, class: kind });
    bar.append(tick(50, "axis"), ...(unturned ? [tick(at(unturned.outputs[index]), "hand")] : []));
    const name = html("span", { class: "name", title: labels[index] }, String(labels[index]));
    return html("div", { class: chosen }, name, bar, html("output", {}, answer ? signed(value, 2) : ""));
  });
  const hidden = labels.length - rows.length;
  return hidden ? [...rows, html("p", { class: "quiet" }, `and ${hidden} with lower outputs`)] : rows;
}

/** A line for each output. That of the present prediction is in front. */
export function outputHistory(labels, moments) {
  const last = moments.at(-1).answer;
  const shown = leading(last.outputs);
  const values = moments.flatMap(({ answer }) => shown.map((index) => answer.outputs[index]));
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const y = (value) => 6 + 76 * (high > low ? (high - value) / (high - low) : 0.5);
  const isChosen = (index) => labels.length === 1 || labels[index] === last.prediction;
  const lines = shown.sort((i, j) => isChosen(i) - isChosen(j)).map((index) => {
    const points = moments.map((m, k) => [2 + (276 * k) / (moments.length - 1), y(m.answer.outputs[index])]);
    return svg("polyline", { points: points.join(" "), class: isChosen(index) ? "p" : "" });
  });
  return [
    ...lines,
    svg("text", { y: 100 }, `step ${moments[0].step}`),
    svg("text", { x: 280, y: 100, "text-anchor": "end" }, `step ${moments.at(-1).step}`),
  ];
}

export function activationBars(title, about, values) {
  const reach = largest(values, 1);
  const pitch = 100 / Math.max(values.length, 8);
  const bars = values.map((a, index) => {
    const height = 48 * Math.abs(a / reach);
    const place = { x: `${index * pitch}%`, width: `${0.8 * pitch}%`, y: `${a < 0 ? 50 : 50 - height}%` };
    const kind = a < 0 ? "negative" : "positive";
    const tip = svg("title", {}, `Neuron ${index}: ${signed(a, 3)}`);
    return svg("rect", { ...place, height: `${height}%`, class: kind }, tip);
  });
  const axis = svg("line", { x2: `${values.length * pitch}%`, y1: "50%", y2: "50%", class: "axis" });
  const scale = `${about}, within ±${amount(Number(reach.toPrecision(3)))}`;
  return html(
    "figure",
    { class: values.length > 16 ? "long" : "" },
    html("figcaption", {}, html("b", {}, title), " ", html("span", { class: "quiet" }, scale)),
    svg("svg", { role: "img", "aria-label": `Activations of ${title}` }, axis, ...bars),
  );
}
