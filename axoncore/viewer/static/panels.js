// Writes a view of the model into the page's panels.

import { activationBars, outputBars, outputHistory } from "./charts.js";
import { amount, byId, counted, degreesOf, html, signed } from "./dom.js";
import { isRequest } from "./scene.js";

export function showOutput(model, { trail, unturned, state, warnings }) {
  const { answer } = trail.at(-1);
  const regression = model.task === "regression";
  const said = ({ prediction }) => (regression ? amount(prediction) : String(prediction));
  const mean = model.readout === "mean" ? "mean to " : "";
  byId("steps").textContent = model.sequential ? `${mean}step ${state.steps}` : "";
  byId("prediction").textContent = answer ? said(answer) : "–";
  let comparison = regression ? model.labels[0] : "The class with the largest output";
  if (unturned) comparison = `Without the turn${regression ? "" : " (ticks)"}: ${said(unturned)}`;
  byId("comparison").textContent = answer ? comparison : "Take a step to get an answer.";
  byId("outputs").replaceChildren(...(regression ? [] : outputBars(model.labels, answer, unturned)));
  const moments = trail.filter((moment) => moment.answer);
  byId("history").replaceChildren(...(moments.length > 1 ? outputHistory(model.labels, moments) : []));

  const notes = [...warnings];
  if (answer?.clipped_inputs) {
    notes.push(`${counted(answer.clipped_inputs, "input")} lay beyond the model's range, and got clipped.`);
  }
  if (answer?.saturations) notes.push(`${counted(answer.saturations, "inner value")} saturated.`);
  byId("warnings").textContent = notes.join(" ");
  byId("warnings").hidden = !notes.length;
}

export function showActivations(model, { state }) {
  const figures = model.layers.flatMap((layer, index) => {
    const { a, cell } = state.layers[index];
    const steered = model.layers.filter((each) => each.controller?.layer === index);
    let kind = layer.polarized ? "polarized" : layer.kind;
    if (steered.length) kind = `q for ${steered.map((each) => each.name).join(" and ")}`;
    if (layer.port) kind = `a ${layer.port}'s outputs`;
    const bars = activationBars(layer.name, `${counted(layer.neurons, "neuron")}, ${kind}`, a);
    return cell ? [bars, activationBars(layer.name, "its cells", cell)] : [bars];
  });
  byId("layers").replaceChildren(...figures);
}

export function showVectors({ controller }, { p, intrinsic, q }) {
  const angle = (vector) => `${signed(degreesOf(vector), 1)}°`;
  const entry = (kind, name, value, about) =>
    html(
      "div",
      { id: `vector-${kind}` },
      html("dt", {}, html("i", { class: kind }), name),
      html("dd", {}, value),
      html("dd", { class: "quiet" }, about),
    );
  if (!controller) {
    byId("vectors").replaceChildren(entry("p", "p now", angle(p), "Intrinsic, with no controller"));
    return;
  }
  const [length, asks] = [Math.hypot(...q), isRequest(q, controller)];
  byId("vectors").replaceChildren(
    entry("intrinsic", "Intrinsic p", angle(intrinsic), "From its own activity"),
    entry("q", "Controller's q", length ? angle(q) : "–", `Length ${signed(length, 2)}${asks ? "" : ": no request"}`),
    entry("p", "Blended p", angle(p), asks ? `k = ${amount(controller.k)}` : "Nothing to blend"),
  );
}

export function showTurn(model, { trail }, index, degrees) {
  const { answer, step, layers } = trail.at(-1);
  const last = model.sequential ? `step ${step}` : "this row";
  byId("angle-name").textContent = `p going into ${answer ? last : "the next step"}`;
  byId("angle").value = degrees;
  byId("degrees").textContent = `${signed(degrees, 0)}°`;
  byId("undo").disabled = !layers[index].turned;
  byId("turn-about").textContent = answer
    ? `p acts on the step after it. So a turn runs ${last} again, from the state before it and with the same input.`
    : "p acts on the step after it, and there is no step to repeat yet. A turn will show in the next one.";
}

export function showRewards({ rewards }) {
  const given = rewards ? ` ${counted(rewards, "reward")} so far.` : "";
  byId("rewards").textContent = `A positive reward turns the directions of positive neurons towards p, and those of negative ones away.${given}`;
}
