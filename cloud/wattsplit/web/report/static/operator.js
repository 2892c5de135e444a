"use strict";
// The operator's pages: what an import and an upload give back, the questions that they ask, and editing a home.
// It is loaded before questions.js, so that it can name the answers first.

for (const field of document.querySelectorAll("[data-own-timezone]")) field.value = Intl.DateTimeFormat().resolvedOptions().timeZone;

const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const listItems = (sentences) => sentences.map((sentence) => make("li", {}, sentence));

// An apostrophe keeps a spreadsheet from taking a name for a formula.
const csvCell = (text) => `"${(text ?? "").replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;

AFTERWARDS.imported = ({ items, existing, notes }) => {
  const heading = ["id", "name", "reference", "invitation_url", "enrolment_code", "setup_command"];
  const rows = items.map(({ id, name, reference, invitation, enrolment }) => [id, name, reference, invitation.url, enrolment.code, enrolment.command]);
  const lines = [heading, ...rows].map((row) => row.map(csvCell).join(","));
  const link = document.querySelector("#imported a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  link.parentElement.hidden = !items.length;
  const skipped = existing.length ? [`There already, and not added again: ${counted(existing.length, "home")}. To add a namesake, give it a reference.`] : [];
  document.querySelector("#imported ul").replaceChildren(...listItems([...skipped, ...notes]));
  AFTERWARDS.show({ count: counted(items.length, "household") }, "imported");
  if (items.length) link.click();
};

AFTERWARDS.uploaded = ({ stored, skipped, notes }) => {
  const receipt = document.getElementById("receipt");
  const added = stored.filter((meter) => meter.added).length;
  const counts = { "New homes": stored.filter((meter) => meter.is_new_home).length, "Nothing new": stored.length - added, "Left out": skipped.length };
  const others = Object.entries(counts).filter(([, count]) => count).map(([text, count]) => ` ${text}: ${count}.`);
  receipt.querySelector("[data-summary]").textContent = `Stored the readings of ${counted(added, "meter")}.${others.join("")}`;
  receipt.querySelector("[data-notes]").replaceChildren(...listItems(notes));
  const refused = skipped.map(({ meter_id, reason }) => make("li", {}, make("span", { className: "error" }, `${meter_id}: ${reason}`)));
  const taken = stored.map(({ name, meter_id, start, end, understood, notes }) => {
    const summary = make("summary", {}, `${name} `, make("small", {}, `${meter_id} · ${start.slice(0, 10)} to ${end.slice(0, 10)}`));
    return make("li", {}, make("details", {}, summary, make("ul", { className: "understood" }, ...listItems([...understood, ...notes]))));
  });
  receipt.querySelector("[data-meters]").replaceChildren(...refused, ...taken);
  receipt.querySelector("[data-for-new-homes]").hidden = !counts["New homes"];
  receipt.hidden = false;
  receipt.scrollIntoView({ block: "nearest" });
};
document.querySelector("#readings form")?.addEventListener("submit", () => (document.getElementById("receipt").hidden = true));

const OWN_ANSWERS = {
  "ignore_columns=true": "Import without that column",
  "same_names=true": "They are the same homes",
  "same_names=false": "They are other homes",
};
for (const form of document.querySelectorAll("form[data-asks]")) {
  form.addEventListener("refused", ({ detail }) => {
    const { cause, option, choices = [] } = detail?.doubt ?? {};
    Object.assign(ANSWERS, OWN_ANSWERS);
    if (option === "add_homes_in") queueMicrotask(() => (form.querySelector(".error").textContent = cause));
    if (form.dataset.send !== "form" || !["meter_column", "column", "unit", "timezone"].includes(option)) return;
    for (const choice of choices) ANSWERS[`${option}=${choice}`] = choice;
  });
}

document.querySelector("[data-all]")?.addEventListener("change", ({ target }) => {
  for (const box of target.form.querySelectorAll("[name=households]")) box.checked = target.checked;
});

// One dialog edits any home. Its button says which, and what the operator may change.
document.addEventListener("click", ({ target }) => {
  if (!target.dataset.edits) return;
  const { url, values, locked, removal } = JSON.parse(target.dataset.edits);
  const [form, remover] = document.querySelectorAll("#edit form");
  for (const stale of document.querySelectorAll("#edit .error")) stale.remove();
  for (const [name, value] of Object.entries(values)) Object.assign(form.elements[name], { value: value ?? "", disabled: locked.includes(name) });
  form.dataset.api = `PATCH ${url}`;
  remover.hidden = !removal;
  Object.assign(remover.dataset, { api: `DELETE ${url}`, confirm: removal?.question });
  remover.querySelector("button").textContent = removal?.text;
});
