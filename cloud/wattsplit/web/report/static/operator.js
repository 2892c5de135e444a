"use strict";
// The operator's page: the list that an import gives back.

document.querySelector("[data-own-timezone]").value = Intl.DateTimeFormat().resolvedOptions().timeZone;

// An apostrophe keeps a spreadsheet from taking a name for a formula.
const csvCell = (text) => `"${text.replace(/^(?=\s*[=+\-@])/, "'").replaceAll('"', '""')}"`;

AFTERWARDS.imported = ({ items }) => {
  const rows = items.map(({ id, name, invitation, enrolment }) => [id, name, invitation.url, enrolment.code, enrolment.command]);
  const lines = [["id", "name", "invitation_url", "enrolment_code", "setup_command"], ...rows].map((row) => row.map(csvCell).join(","));
  const link = document.querySelector("#imported a");
  link.href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  AFTERWARDS.show({ count: items.length }, "imported");
  link.click();
};
