// Plays the data set: a sequence step by step from a fresh state, or a table row by row.

import { request } from "./api.js";
import { amount, byId, counted } from "./dom.js";

export class Player {
  #model;
  #fields;
  #act;
  #sample;
  #done = 0;
  #playing = null;

  /** `act` runs an action, draws its result and says whether it succeeded. */
  constructor(model, fields, act) {
    [this.#model, this.#fields, this.#act] = [model, fields, act];
    if (!model.samples) return;
    byId("data").hidden = false;
    byId("sample").max = model.samples - 1;
    byId("samples").textContent = `of 0–${model.samples - 1}`;
    byId("played").hidden = !model.sequential;
    if (!model.sequential) {
      byId("sample-noun").textContent = "Row";
      byId("next").textContent = "Next row";
    }
    byId("sample").onchange = () => {
      this.pause();
      if (byId("sample").reportValidity()) act(() => this.#choose(byId("sample").valueAsNumber));
    };
    byId("play").onclick = () => (this.#playing ? this.pause() : this.#play());
    byId("next").onclick = () => {
      this.pause();
      act(() => this.#advance());
    };
    act(() => this.#load(0));
  }

  pause() {
    this.#playing = null;
    byId("play").textContent = "Play";
  }

  rewind() {
    this.#done = 0;
    if (this.#sample) this.#show();
  }

  get #ended() {
    const { index, x } = this.#sample;
    return this.#done === x.length && (this.#model.sequential || index === this.#model.samples - 1);
  }

  async #play() {
    const run = (this.#playing = {});
    byId("play").textContent = "Pause";
    while (this.#playing === run) {
      const beat = new Promise((wake) => setTimeout(wake, 1000 / byId("speed").value));
      const stepped = await this.#act(() => this.#advance());
      if (this.#playing === run && (!stepped || this.#ended)) this.pause();
      await beat;
    }
  }

  async #load(index) {
    this.#sample = { index, ...(await request(`samples/${index}`)) };
    byId("sample").value = index;
    this.#fields.x = this.#sample.x[0];
    this.rewind();
  }

  /** The last sample's answer must not stay beside this one's label. */
  async #choose(index) {
    await this.#load(index);
    await (this.#model.sequential ? request("reset", {}) : this.#advance());
  }

  async #advance() {
    const { sequential, samples } = this.#model;
    if (this.#done === this.#sample.x.length) {
      if (sequential) this.rewind();
      else await this.#load((this.#sample.index + 1) % samples);
    }
    if (!this.#done && sequential) await request("reset", {});
    const x = (this.#fields.x = this.#sample.x[this.#done]);
    await request("step", { x });
    this.#done += 1;
    this.#show();
  }

  #show() {
    const { x, label } = this.#sample;
    const parts = this.#model.sequential ? [`${this.#done} of ${counted(x.length, "step")}`] : [];
    if (label !== null) parts.push(`labelled ${this.#model.task === "regression" ? amount(label) : label}`);
    byId("sample-about").textContent = parts.join(", ");
    byId("played").max = x.length;
    byId("played").value = this.#done;
  }
}
