// A field for each of the model's features. A column of categories fills several inputs.

import { html } from "./dom.js";

export class Fields {
  #fields;

  constructor(element, features) {
    let at = 0;
    this.#fields = features.map(({ name, categories }) => {
      const control = categories.length
        ? html("select", {}, ...categories.map((each) => html("option", {}, each || "(empty)")))
        : html("input", { type: "number", step: "any", required: "" });
      element.append(html("label", { title: name }, html("span", { class: "name" }, name), control));
      const field = { control, categories, at };
      at += categories.length || 1;
      return field;
    });
    element.classList.toggle("wide", features.some((f) => f.name.length > 3 || f.categories.length));
  }

  get x() {
    return this.#fields.flatMap(({ control, categories }) =>
      categories.length
        ? categories.map((_, index) => Number(index === control.selectedIndex))
        : [control.valueAsNumber],
    );
  }

  set x(x) {
    for (const { control, categories, at } of this.#fields) {
      if (!categories.length) control.value = x[at];
      else {
        const shares = x.slice(at, at + categories.length);
        const most = Math.max(...shares);
        control.selectedIndex = most > 0 ? shares.indexOf(most) : -1;
      }
    }
  }
}
