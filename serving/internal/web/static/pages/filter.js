// A dashboard's filter: a list to tick, which is searched on the server, as a column may have millions of values.
import { revalidating, superseding, tablePath } from "../lib/api.js";
import { button, fill, h } from "../lib/dom.js";
import { plain } from "../lib/format.js";
import { currentRoute } from "../lib/route.js";
import { identifier, literal } from "../lib/sql.js";
import { problem } from "../views/notice.js";
import { groupColumn } from "./panel-query.js";
/** @import { Changes } from "../lib/route.js" */
/** @import { Table } from "../lib/types.js" */

/** @typedef {string | null} Value */

const mostListed = 100;

/** The address has each value as f.NAME, and NULL as null.NAME. @param {string} name @returns {Value[]} */
export function chosenValues(name) {
  const { params } = currentRoute();
  return [...params.getAll(`f.${name}`), ...(params.has(`null.${name}`) ? [null] : [])];
}

/** @param {Value} value */
function labelOf(value) {
  return plain(value) || "(empty)";
}

/** @param {string} name @param {Table[]} read @param {AbortSignal} signal @param {(changes: Changes) => void} change */
export function filter(name, read, signal, change) {
  const summary = h("summary");
  const search = h("input", { type: "search", name: `f.${name}`, placeholder: "Search", "aria-label": `Search ${name}`, autocomplete: "off" });
  const list = h("div", { class: "values" });
  const nextSignal = superseding(signal);
  const summarise = () => fill(summary, chosenValues(name).map(labelOf).join(", ") || "All");
  /** @param {Value[]} values */
  const choose = (values) => {
    change({ [`f.${name}`]: [...new Set(values)].filter((value) => value !== null), [`null.${name}`]: values.includes(null) ? "1" : null });
    summarise();
  };
  /** @param {Value} value */
  const option = (value) => {
    const box = h("input", { type: "checkbox", checked: chosenValues(name).includes(value) });
    box.addEventListener("change", () => choose(box.checked ? [...chosenValues(name), value] : chosenValues(name).filter((other) => other !== value)));
    return h("label", { class: value === null ? "null" : undefined }, box, labelOf(value));
  };
  const suggest = async () => {
    const asked = nextSignal();
    try {
      const { values, more } = await find(name, read, search.value, asked);
      const listed = search.value ? values : [...new Set([...chosenValues(name), ...values, null])];
      fill(list, ...listed.map(option), (more || listed.length === 0) && h("span", { class: "muted" }, more ? "Search for others." : "Nothing matches."));
    } catch (error) {
      if (!asked.aborted) fill(list, problem(error));
    }
  };
  /** @param {Value[]} values */
  const finish = (values) => {
    choose(values);
    [search.value, element.open] = ["", false];
  };
  /** It makes a search of its own, since the list's may be superseded. @param {string} typed */
  const enter = async (typed) => {
    try {
      const { values } = await find(name, read, typed, signal);
      finish([...chosenValues(name), meant(typed, values)]);
    } catch (error) {
      if (!signal.aborted) fill(list, problem(error));
    }
  };
  search.addEventListener("input", suggest);
  search.addEventListener("keydown", ({ key }) => {
    if (key === "Escape") element.open = false;
    if (key === "Enter" && search.value) enter(search.value);
  });
  const element = h("details", { class: "filter" }, summary, h("div", { class: "menu card" }, search, list, button("Clear", () => finish([]), { name: "clear" })));
  element.addEventListener("toggle", () => element.open && (search.focus(), suggest()));
  document.addEventListener("pointerdown", (event) => event.composedPath().includes(element) || (element.open = false), { signal });
  summarise();
  return h("div", { class: "field", role: "group", "aria-label": name }, h("span", {}, name), element);
}

/** What was typed stands, unless a value differs from it only in case, or is the one match. @param {string} typed @param {Value[]} found */
function meant(typed, found) {
  if (found.includes(typed)) return typed;
  return found.find((value) => value?.toLowerCase() === typed.toLowerCase()) ?? (found.length === 1 ? found[0] : typed);
}

/** @param {string} name @param {Table[]} read @param {string} text @param {AbortSignal} signal */
async function find(name, read, text, signal) {
  const having = read.filter((table) => groupColumn(table, name));
  const table = having.findLast((t) => t.kind === "aggregate" && t.grains.length > 0) ?? having[0];
  if (!table) return { values: [], more: false };
  const params = new URLSearchParams({ select: name, order: name, limit: String(mostListed), ...(table.grains.length > 0 && { by: name }) });
  if (text) params.set("where", `contains(lower(${identifier(name)}::text), lower(${literal(text)}))`);
  const { rows, columns, truncated } = await revalidating(signal)(tablePath(table.name, params));
  const values = rows.map((row) => row[columns[0].name]).map((value) => (value === null ? null : String(value)));
  return { values: [...new Set(values)], more: truncated };
}
