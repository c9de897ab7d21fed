"use strict";
const part = (id) => document.getElementById(id);
const limit = Number(part("limit").dataset.limit);
const counted = (number) => number.toLocaleString("en");
const texts = () => ({ candidate: part("candidate").value, reference: part("reference").value });
// The server counts code points, not UTF-16 units.
const characters = () => Object.values(texts()).reduce((sum, text) => sum + [...text].length, 0);
// The server's own messages are written for programs.
const PROBLEMS = {
  401: "The token is missing or wrong. Ask whoever runs this server for it.",
  408: "The texts took too long to reach the server. Try again.",
  413: "The texts are too large for this server. Shorten them.",
  429: "The server is busy. Try again in a moment.",
  503: "The server is starting or stopping. Try again in a moment.",
};
let asking = null;
let explained = null;

async function explanation(row, signal) {
  if (characters() > limit) {
    throw new Error(`The texts are ${counted(characters() - limit)} characters over the limit. Shorten one of them.`);
  }
  if (!row.reference.trim()) throw new Error("The reference is blank. Write what the candidate should say.");
  const headers = { "Content-Type": "application/json", Accept: "text/html" };
  if (part("token")) headers.Authorization = `Bearer ${part("token").value.trim()}`;
  const response = await fetch("v1/explain", { method: "POST", headers, body: JSON.stringify({ row }), signal }).catch(() => {
    throw new Error("The server did not answer. Check that it is running.");
  });
  if (response.ok) return response.text();
  // A proxy's refusal is not ours, and may not be JSON.
  const refusal = await response.json().catch(() => ({}));
  const cause = refusal.error ?? `It answered with status ${response.status}.`;
  throw new Error(PROBLEMS[response.status] ?? `The server could not explain these texts. ${cause}`);
}

function update() {
  part("used").textContent = characters() ? `They have ${counted(characters())}.` : "";
  part("limit").classList.toggle("over", characters() > limit);
  part("stale").hidden = explained === null || explained === JSON.stringify(texts());
}

document.forms[0].addEventListener("input", update);
addEventListener("pageshow", update);
document.forms[0].addEventListener("submit", async (event) => {
  event.preventDefault();
  asking?.abort();
  const { signal } = (asking = new AbortController());
  const row = texts();
  part("status").textContent = "Working…";
  const [html, problem] = await explanation(row, signal).then((text) => [text, ""], (error) => ["", error.message]);
  if (signal.aborted) return;
  // The server escapes the texts, and the page's policy lets no other script run.
  part("result").innerHTML = html;
  part("problem").textContent = problem;
  part("status").textContent = "";
  explained = html ? JSON.stringify(row) : null;
  update();
});
