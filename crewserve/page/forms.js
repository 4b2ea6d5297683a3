// Fields for the properties of a JSON Schema: a run's inputs, or the arguments of a call.

/**
 * @param {string} name
 * @param {Schema} schema
 * @param {unknown} value
 * @returns {[HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement, () => unknown]} The control, and how it is read.
 */
function control(name, schema, value) {
  const type = [schema.type ?? []].flat().find((type) => type !== "null") ?? (value == null ? "string" : typeof value);
  const text = value == null ? "" : asText(value);
  const choices = schema.enum;
  if (choices) {
    const select = element("select", {}, ...["", ...choices].map((choice) => element("option", {}, asText(choice))));
    select.selectedIndex = choices.indexOf(value) + 1;
    return [select, () => choices[select.selectedIndex - 1]];
  }
  if (type === "boolean") {
    const box = element("input", { type: "checkbox", checked: value === true });
    return [box, () => box.checked];
  }
  const isANumber = type === "number" || type === "integer";
  const field = isANumber
    ? element("input", { inputMode: "decimal", value: text })
    : element("textarea", { rows: 1, value: text, placeholder: type === "string" ? "" : "JSON" });
  const read = () => {
    if (field.value.trim() === "") return undefined;
    try {
      return type === "string" ? field.value : parseJson(field.value);
    } catch {
      throw new Error(`${name} must be ${isANumber ? "a number" : "JSON"}.`);
    }
  };
  return [field, read];
}

/**
 * @param {Schema} schema
 * @param {Record<string, unknown>} [values] What they start with, in place of their defaults.
 */
function fieldsFor(schema, values) {
  const names = [...new Set([...(schema.required ?? []), ...Object.keys({ ...schema.properties, ...values })])];
  const fields = names.map((name) => {
    const property = schema.properties?.[name] ?? {};
    const [input, read] = control(name, property, values ? values[name] : property.default);
    const isRequired = schema.required?.includes(name) ?? false;
    Object.assign(input, { name, required: isRequired && input.type !== "checkbox" });
    const hint = [isRequired ? "" : "optional", property.description].filter(Boolean).join(" · ");
    return { name, read, label: element("label", {}, name, element("span", { className: "dim" }, ` ${hint}`), input) };
  });
  return {
    labels: fields.map((field) => field.label),
    read: () => Object.fromEntries(fields.map((field) => [field.name, field.read()])),
  };
}
