// Builds elements. A string is always inserted as text, never as markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | boolean | undefined>} [attributes] true sets an empty one; false and undefined, none
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...children.filter((child) => typeof child === "string" || child instanceof Node));
}

/**
 * Fills an element unless it would read the same, which spares the reader's selection and focus,
 * or a link or a button in it is being pressed, which would lose the click.
 * @param {Element} element @param {Child[]} children
 */
export function refresh(element, ...children) {
  const next = /** @type {Element} */ (element.cloneNode(false));
  fill(next, ...children);
  if (!next.isEqualNode(element) && !element.querySelector("a:active, button:active")) element.replaceChildren(...next.childNodes);
}

/** @param {string} label @param {() => void} act @param {Record<string, string | boolean | undefined>} [attributes] */
export function button(label, act, attributes = {}) {
  const element = h("button", { type: "button", ...attributes }, label);
  element.addEventListener("click", act);
  return element;
}

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  return h("label", { class: "field" }, h("span", {}, label), control);
}

/** @param {string} name @param {[value: string, label: string][]} options @param {string} chosen @param {(value: string) => void} choose */
export function select(name, options, chosen, choose) {
  const element = h("select", { name }, ...options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));
  element.addEventListener("change", () => choose(element.value));
  return element;
}

/** @param {string} name @param {string} value @param {string} placeholder @param {(value: string) => void} change */
export function input(name, value, placeholder, change) {
  const element = h("input", { name, value, placeholder, spellcheck: "false", autocomplete: "off", autocapitalize: "off" });
  element.addEventListener("change", () => change(element.value.trim()));
  return element;
}

/** @param {string} title @param {Child[]} children */
export function card(title, ...children) {
  return h("section", { class: "card", "aria-label": title }, h("header", {}, h("h2", {}, title)), ...children);
}

/** Calls act for a press that is not a drag, with its place in the element. @param {HTMLElement} element @param {(x: number, y: number) => void} act */
export function onTap(element, act) {
  let pressed = NaN;
  element.addEventListener("pointerdown", (event) => (pressed = event.button === 0 ? event.clientX : NaN));
  element.addEventListener("pointerup", ({ clientX, clientY }) => {
    const { left, top } = element.getBoundingClientRect();
    if (Math.abs(clientX - pressed) < 4) act(clientX - left, clientY - top);
    pressed = NaN;
  });
}

/** @param {[name: string, value: string][]} pairs */
export function facts(pairs) {
  return h("dl", { class: "facts" }, ...pairs.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value))));
}

/** @param {string} title @param {string} summary @param {Child[]} controls */
export function heading(title, summary, ...controls) {
  return h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", { class: "muted" }, summary)), ...controls);
}

/**
 * Shows a form in a dialog.
 * @param {string} title @param {{yes: string, optional: boolean}} choices @param {Child[]} children
 * @returns {Promise<boolean>} whether it was submitted
 */
export function ask(title, { yes, optional }, ...children) {
  return new Promise((resolve) => {
    // The dialog's own close event waits for the next frame, by when the page behind it may have been clicked.
    const end = (/** @type {boolean} */ submitted) => {
      dialog.close();
      dialog.remove();
      resolve(submitted);
    };
    const cancel = optional && button("Cancel", () => end(false), { name: "cancel", autofocus: !children.some(hasInput) });
    const actions = h("div", { class: "row" }, h("button", { class: "primary", value: "yes" }, yes), cancel);
    const dialog = h("dialog", { "aria-label": title }, h("form", {}, h("h2", {}, title), ...children, actions));
    dialog.addEventListener("submit", (event) => {
      event.preventDefault();
      end(true);
    });
    dialog.addEventListener("cancel", () => end(false));
    document.body.append(dialog);
    dialog.showModal();
  });
}

/** @param {Child} child */
function hasInput(child) {
  return child instanceof Element && child.querySelector("input") !== null;
}
