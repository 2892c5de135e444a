"use strict";
// Forms that call the API, declared in the markup:
//   data-api="POST url"   the request; its JSON is data-fields, then the form's controls, with data-row groups as lists
//   data-send="file"      send the file as the body instead, and the other controls as the query ("query": with no file; "form": as multipart)
//   data-confirm          a question to ask first
//   data-then             what follows: a key of AFTERWARDS, with its argument after a colon; by default, a reload

const address = new URL(location);
address.searchParams.delete("token");
history.replaceState(null, "", address);

// Without a latest day, browsers take a year of five or six digits.
const LATEST = { date: "2199-12-31", month: "2199-12", "datetime-local": "2199-12-31T23:59" };
for (const field of document.querySelectorAll("input:not([max])")) if (field.type in LATEST) field.max = LATEST[field.type];

// A change loads the page anew. The new page says that it worked, and gives the focus to the form's button or,
// if the form is gone, to another for the same address, such as its Undo.
const CONFIRMATION_MS = 5000;
const CONFIRMATIONS = {
  Add: "Added", Delete: "Deleted", Dismiss: "Dismissed", Remove: "Removed", Revoke: "Revoked", Snooze: "Snoozed", Undo: "Undone", Upload: "Uploaded",
};

const submitButtonOf = (form) => form.querySelector("button:not([type=button])");
const urlOf = (form) => form?.dataset.api?.split(" ")[1];
// Not those that ask first: the focus must never land on "Delete everything".
const formsFor = (url) => [...document.forms].filter((form) => url && urlOf(form) === url && !form.dataset.confirm);

function confirmOnNextPage(text, form) {
  sessionStorage.wattsplitConfirmation = JSON.stringify({ text, url: urlOf(form), place: formsFor(urlOf(form)).indexOf(form) });
}

function showConfirmation() {
  const { text, url, place } = JSON.parse(sessionStorage.wattsplitConfirmation ?? "{}");
  sessionStorage.removeItem("wattsplitConfirmation");
  const forms = formsFor(url);
  for (const form of [forms[place], ...forms]) {
    if (form && document.activeElement === document.body) submitButtonOf(form)?.focus({ preventScroll: true }); // a hidden one takes none
  }
  if (!text) return;
  const message = make("p", { className: "confirmation screen", role: "status" }, text);
  document.body.append(message);
  setTimeout(() => message.remove(), CONFIRMATION_MS);
}
showConfirmation();

const fieldsOf = (element) => JSON.parse(element.dataset.fields ?? "{}");

function jsonOf(form) {
  const json = { ...fieldsOf(form), ...fieldsOf(form.closest("dialog") ?? form) };
  const rows = new Map();
  for (const row of form.querySelectorAll("fieldset:enabled [data-row]")) {
    rows.set(row, {});
    (json[row.dataset.row] ??= []).push(rows.get(row));
  }
  for (const control of form.querySelectorAll("[name]:enabled")) {
    const { name, type, value, checked } = control;
    const owner = rows.get(control.closest("[data-row]")) ?? json;
    if (type === "radio" && !checked) continue;
    if (type !== "checkbox") {
      if (value !== "") owner[name] = type === "number" || "number" in control.dataset ? Number(value) : value;
    } else owner[name] = control.hasAttribute("value") ? [...(owner[name] ?? []), ...(checked ? [value] : [])] : checked;
  }
  return json;
}

function requestOf(form) {
  const [method, url] = form.dataset.api.split(" ");
  if (!form.dataset.send) {
    const body = method === "DELETE" ? null : JSON.stringify(jsonOf(form));
    return new Request(url, { method, body, headers: { "Content-Type": "application/json" } });
  }
  const controls = new FormData(form);
  const query = new URLSearchParams([...controls].filter(([name, value]) => name !== "file" && value));
  for (const name of query.keys()) controls.delete(name);
  return new Request(`${url}?${query}`, { method, body: form.dataset.send === "form" ? controls : controls.get("file") });
}

const AFTERWARDS = {
  "": () => location.reload(),
  go: (_, url) => location.assign(url),
  corrected({ id, shown_on }) {
    const home = document.querySelector("[data-home]").dataset.home;
    // The next page keeps this one's period, which for the timeline is the day shown.
    const day = document.querySelector("#timeline [type=date]")?.value;
    const period = day ? [["period", "day"], ["first", day]] : [...address.searchParams].filter(([name]) => ["period", "first", "last"].includes(name));
    location.assign(`${home}${shown_on ? `appliances/${shown_on}` : "overview"}?${new URLSearchParams([...period, ["done", id]])}`);
  },
  noted({ id }) {
    address.searchParams.set("done", id);
    address.searchParams.delete("appliance");
    address.hash = "";
    location.assign(address);
  },
  show(answer, id) {
    const dialog = document.getElementById(id);
    for (const field of dialog.querySelectorAll("[data-field]")) {
      field.textContent = [field.dataset.field.split(".").reduce((value, key) => value[key], answer)].flat().join("\n");
    }
    dialog.dataset.shownOnce = "";
    dialog.onclose = () => location.reload();
    dialog.showModal();
  },
};
const LEAVE_THE_PAGE = ["", "go", "corrected", "noted"];

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const button = event.submitter ?? submitButtonOf(form);
  form.querySelector(".error")?.remove();
  button.disabled = button.ariaBusy = true;
  try {
    const response = await fetch(requestOf(form));
    const answer = await response.json().catch(() => null);
    if (!response.ok) form.dispatchEvent(new CustomEvent("refused", { detail: answer?.error }));
    if (!response.ok) throw new Error(answer?.error?.message ?? `the service answered ${response.status}`);
    const [name, argument] = (form.dataset.then ?? "").split(":");
    const done = CONFIRMATIONS[button.textContent.trim().split(" ")[0]] ?? (form.dataset.api.startsWith("DELETE") ? "Done" : "Saved");
    if (name === "" || name === "go") confirmOnNextPage(done, form); // the others show what happened
    AFTERWARDS[name](answer, argument);
    if (LEAVE_THE_PAGE.includes(name)) await new Promise((resolve) => addEventListener("pageshow", resolve)); // no second tap meanwhile
  } catch (error) {
    const message = error instanceof TypeError ? "the service cannot be reached" : error.message;
    form.append(make("p", { className: "error", role: "alert" }, message));
  } finally {
    button.disabled = button.ariaBusy = false;
    if (document.activeElement === document.body) button.focus({ preventScroll: true }); // it lost the focus while disabled
  }
});

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (target.matches("dialog:not([data-shown-once])") || button?.matches("[data-close]")) target.closest("dialog").close();
  if (button?.matches("[data-remove]")) button.closest("[data-row]").remove();
  if (button?.matches("[data-add]")) button.previousElementSibling.before(button.previousElementSibling.content.cloneNode(true));
  if (button?.dataset.open) {
    const dialog = document.getElementById(button.dataset.open);
    dialog.dataset.fields = button.dataset.fields ?? "{}";
    dialog.showModal();
  }
});

// A fieldset with data-when="name=value ..." counts only while that control has one of those values.
for (const control of document.querySelectorAll("[data-switch]")) {
  control.onchange = () => {
    for (const group of control.form.querySelectorAll("[data-when]")) group.disabled = !group.dataset.when.split(" ").includes(`${control.name}=${control.value}`);
  };
  control.onchange();
}

// In a form with data-exclusive, boxes with one value exclude each other.
document.addEventListener("change", ({ target }) => {
  for (const box of target.closest("form[data-exclusive]")?.elements ?? []) if (box !== target && box.value === target.value) box.checked = false;
});

// New results replace the page, unless someone is in the middle of something.
async function refreshWhen(url, isReady, wait_ms) {
  for (; ; wait_ms = Math.min(wait_ms * 1.3, 10000)) {
    await new Promise((resolve) => setTimeout(resolve, wait_ms));
    const summary = await fetch(url).then((response) => response.ok && response.json(), () => null);
    if (summary && isReady(summary)) break;
  }
  if (document.querySelector("#upload [data-touched]")) return; // an upload shows its own progress
  if (!document.querySelector("dialog[open], [data-touched]")) {
    confirmOnNextPage(document.querySelector(".confirmation")?.textContent, document.activeElement.form);
    return location.reload();
  }
  document.querySelector(".pending")?.remove();
  document.querySelector("main").append(make("p", { className: "pending" }, make("button", { className: "quiet", onclick: () => location.reload() }, "Show the new results")));
}
document.addEventListener("input", ({ target }) => (target.dataset.touched = ""));
const { pending } = document.querySelector("[data-pending]")?.dataset ?? {};
const { awaits } = document.querySelector("[data-awaits]")?.dataset ?? {};
if (pending) refreshWhen(pending, (summary) => !summary.pending, 700);
else if (awaits) refreshWhen(awaits, (summary) => summary.pending || summary.start, 3000);
