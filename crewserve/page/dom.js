// Building elements. Text is only ever added as text, so nothing from a user, a model or a tool can become markup.

/** @typedef {Node | string | null | undefined | false} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {NoInfer<Partial<HTMLElementTagNameMap[Tag]>>} properties
 * @returns {HTMLElementTagNameMap[Tag]}
 * @param {...Child} children
 */
function element(tag, properties, ...children) {
  return fill(Object.assign(document.createElement(tag), properties), ...children);
}

/**
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...Child} children
 */
function fill(parent, ...children) {
  parent.replaceChildren(...children.flatMap((child) => (child ? [child] : [])));
  return parent;
}

/** @param {string} title @param {...Child} children */
function card(title, ...children) {
  return element("section", { className: "card" }, element("h2", {}, title), ...children);
}

/** @param {string} text */
function dim(text) {
  return element("p", { className: "dim" }, text);
}

/** A string as it is, and any other value as JSON. @param {unknown} value */
function asText(value) {
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** What a person decides on must show the characters that are invisible or that turn text round. @param {string} text */
function speltOut(text) {
  return text.replace(/\p{Cf}/gu, (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`);
}

/** @param {unknown} error */
function messageOf(error) {
  return error instanceof Error ? error.message : String(error);
}

/**
 * A form that shows why its action failed, and takes no second submission meanwhile.
 * @param {(button: string) => Promise<unknown>} act It is given the `value` of the button that was pressed.
 * @param {...Child} children
 */
function form(act, ...children) {
  const error = element("p", { className: "error", role: "alert" });
  const whole = element("form", {}, ...children, error);
  whole.onsubmit = async (event) => {
    event.preventDefault();
    if (whole.ariaBusy === "true") return;
    whole.ariaBusy = "true";
    try {
      error.textContent = "";
      await act(event.submitter?.getAttribute("value") ?? "");
    } catch (fault) {
      error.textContent = messageOf(fault);
    }
    whole.ariaBusy = "false";
  };
  return whole;
}

/** @param {string} label @param {string} [className] @param {string} [value] */
function button(label, className = "", value = "") {
  return element("button", { className, value }, label);
}

/** @param {...Child} children */
function row(...children) {
  return element("div", { className: "row" }, ...children);
}
