// Joins the controls to the API. The server holds all state, and the page draws its view.

import { inTurn, request } from "./api.js";
import { byId, counted, degreesOf, html } from "./dom.js";
import { Fields } from "./fields.js";
import { showActivations, showOutput, showRewards, showTurn, showVectors } from "./panels.js";
import { Player } from "./player.js";
import { Scene } from "./scene.js";

const POLL_MS = 300;

const model = await request("model");
const modules = [...model.layers.keys()].filter((index) => model.layers[index].polarized);
let view = await request("view");
let shown = modules[0];
let wanted = null; // a turn that the server has yet to answer
let offline = false;

function draw() {
  showOutput(model, view);
  showActivations(model, view);
  if (modules.length) drawModule();
}

function drawModule() {
  const layer = model.layers[shown];
  const trail = view.trail.map(({ step, layers }) => ({ step, ...layers[shown] }));
  const knob = wanted?.degrees ?? degreesOf(trail.at(-1).entered);
  const { a } = view.state.layers[shown];
  scene.show({ directions: view.directions[shown], a, trail, controller: layer.controller, knob });
  showVectors(layer, trail.at(-1));
  showTurn(model, view, shown, knob);
  showRewards(view);
  modules.forEach((index, k) => byId("modules").children[k].setAttribute("aria-pressed", index === shown));
}

async function refresh() {
  const latest = await request(`view?since=${view.revision}`);
  if (latest) {
    view = latest;
    draw();
  }
}

async function act(action) {
  const failure = await inTurn(() => action().then(refresh)).catch((error) => error);
  byId("error").textContent = failure?.message ?? "";
  byId("error").hidden = !failure;
  return !failure;
}

/** Other clients of the API change the state too. */
async function poll() {
  try {
    await inTurn(refresh);
    if (offline) return location.reload(); // it may be serving another model now
  } catch {
    offline = true;
    byId("error").hidden = true;
  }
  byId("offline").hidden = !offline;
  setTimeout(poll, POLL_MS);
}

/** A drag makes more turns than a slow target can take, so only the latest waits. */
async function turn(degrees) {
  player.pause();
  const busy = wanted;
  wanted = { layer: shown, degrees };
  drawModule();
  if (busy) return;
  for (let sent; sent !== wanted; ) {
    sent = wanted;
    await act(() => request("turn", sent));
  }
  wanted = null;
  drawModule();
}

function onSubmit(id, action) {
  byId(id).onsubmit = (event) => {
    event.preventDefault();
    action();
  };
}

const scene = new Scene(byId("scene"), turn);
const fields = new Fields(byId("fields"), model.features);
fields.x = model.means.map((mean) => Number(mean.toPrecision(4)));
const player = new Player(model, fields, act);

onSubmit("typed", () => {
  player.pause();
  const { x } = fields;
  act(() => request("step", { x }));
});
byId("reset").onclick = () => {
  player.pause();
  act(() => request("reset", {}).then(() => player.rewind()));
};
onSubmit("rewarding", () => {
  const [reward, eta_d] = [byId("reward").valueAsNumber, byId("rate").valueAsNumber];
  const layer = byId("rewarded").value === "shown" ? shown : null;
  act(() => request("reward", { reward, eta_d, layer }));
});
byId("angle").oninput = () => turn(byId("angle").valueAsNumber);
byId("undo").onclick = () => turn(null);
byId("above").onclick = ({ target }) => {
  const above = target.getAttribute("aria-pressed") !== "true";
  target.setAttribute("aria-pressed", above);
  scene.lookFromAbove(above);
};
for (const index of modules) {
  const button = html("button", { class: "name" }, model.layers[index].name);
  button.onclick = () => {
    shown = index;
    drawModule();
  };
  byId("modules").append(button);
}

const neurons = model.layers.reduce((sum, layer) => sum + layer.neurons, 0);
byId("about").textContent = `${counted(neurons, "neuron")} for ${model.task}, on ${model.target}`;
byId("polarization").hidden = byId("learning").hidden = !modules.length;
byId("unpolarized").hidden = modules.length > 0;
byId("rewarded").hidden = modules.length < 2;
document.querySelector("main").hidden = false;
draw();
poll();
