// Keeps the editor's form with its entry in the history, for Back and reload. The browser would bring
// back the text without the version that it began from, and saving it would then overwrite a colleague's.
"use strict";

{
  const form = document.getElementById("editor");
  const fields = [...form.elements].filter((field) => field.name && field.type !== "submit");
  const property = (field) => (field.type === "checkbox" ? "checked" : "value");
  const keep = () => history.replaceState({ draft: Object.fromEntries(fields.map((field) => [field.name, field[property(field)]])) }, "");

  if ("sent" in form.dataset) {
    keep();
  }
  for (const field of fields) {
    field[property(field)] = history.state?.draft?.[field.name] ?? field[property(field)];
  }
  let pause;
  form.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(keep, 300); // browsers limit how often the state may be written
  });
  form.addEventListener("change", keep);
}
