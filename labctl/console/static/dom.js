// Builds elements. Text only ever becomes text nodes, never markup.

export const byId = (id) => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child !== null && child !== false));
  return element;
}

export function tag(status) {
  const element = el("span", { className: "tag" }, status);
  element.dataset.status = status;
  return element;
}

export function table(headings, rows) {
  const row = (cell, values) => el("tr", {}, ...values.map((value) => el(cell, {}, value)));
  return el("table", { className: "list" }, row("th", headings), ...rows.map((r) => row("td", r)));
}

export function setOptions(select, values, empty = null) {
  const chosen = select.value;
  select.replaceChildren(...values.map((value) => new Option(value, value)));
  if (empty !== null) select.prepend(new Option(empty, ""));
  select.value = values.includes(chosen) ? chosen : (select.options[0]?.value ?? "");
}

// Calls `draw` only when its data has changed, so that a button is never replaced under a click.
export function onChange(draw) {
  let last;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== last) draw(data);
    last = text;
  };
}

export const percent = (share) => `${(100 * share).toFixed(1)}%`;
