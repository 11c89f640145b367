// Elements are built from nodes and strings, never from markup, so a model's names stay text.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export const largest = (values, least) => values.reduce((m, x) => Math.max(m, Math.abs(x)), least);

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const degreesOf = ([x, y]) => (Math.atan2(y, x) * 180) / Math.PI;

/** Five significant digits, for values of any size. */
export function amount(value) {
  const plain = value === 0 || Math.abs(Math.log10(Math.abs(value)) - 3) < 8;
  const options = { maximumSignificantDigits: 5, notation: plain ? "standard" : "scientific" };
  return value.toLocaleString("en", options).replaceAll("-", "−");
}

export function signed(value, decimals) {
  if (Math.abs(value) >= 1e5) return amount(value);
  return (Number(value.toFixed(decimals)) || 0).toFixed(decimals).replace("-", "−");
}
